package proxy_test

import (
	"net/http"
	"testing"
	"time"

	"capsvc/proxy"
	"capsvc/wire"
)

func TestInAnOutageAPersonalProxyGoesOnWithWhatItHeldAndIsCountedAfterwards(t *testing.T) {
	f := newFixture(t, 1)
	p := f.proxy()
	streaming := p.ask("streaming", asSubagent("a")...)
	a := f.next("streaming")
	for i, id := range []string{"b", "c"} {
		p.ask(id, asSubagent(id)...)
		f.reaches(1, i+1)
	}
	f.set(wire.Settings{Paused: wire.To(true)}) // Or c could be granted before the others are adopted.
	f.loseService()

	p.ask("main", claudeMain)
	f.next("main").end()
	a.stream("whole")
	a.end()
	streaming.expect(http.StatusOK, "whole")
	b := f.next("b")
	p.ask("main", claudeMain)
	f.next("main")

	f.away.Store(false)
	f.reaches(2, 1)
	equal(t, len(f.arrivals), 0)
	equal(t, b.Context().Err(), nil)
}

func TestWithASilentServiceAScriptGoesOnOneRequestAtATime(t *testing.T) {
	f := newFixture(t, 5)
	f.silent.Store(true)
	p := f.proxy(func(c *proxy.Config) { c.Limits.Outage = 3 * time.Second })
	p.ask("one")
	f.next("one")
	p.ask("two").expect(http.StatusServiceUnavailable, "check CAPSVC_URL")
}

func TestInAnOutageATeamsProxyLetsStreamsEndAndHoldsNewRequests(t *testing.T) {
	f := newFixture(t, 5)
	p := f.proxy(team)
	streaming := p.ask("streaming", bearer(dev1Token))
	a := f.next("streaming")
	f.loseService()
	p.ask("held", bearer(dev1Token), claudeMain)
	p.ask("held", bearer(dev2Token), claudeMain)
	impatient := f.proxy(team, func(c *proxy.Config) { c.Limits.Outage = 3 * time.Second })
	impatient.send("GET /v1/models", nil, bearer(dev1Token)).expect(http.StatusServiceUnavailable, "cannot check your token")
	a.stream("whole")
	a.end()
	streaming.expect(http.StatusOK, "whole")
	equal(t, len(f.arrivals), 0)

	f.away.Store(false)
	f.next("held")
	f.next("held")
}

func TestARefusedTokenIsNoOutage(t *testing.T) {
	f := newFixture(t, 1)
	p := f.proxy(func(c *proxy.Config) { c.Client = c.Client.WithToken("wrong") })
	p.ask("{}").expect(http.StatusBadRequest, "check CAPSVC_TOKEN")
}
