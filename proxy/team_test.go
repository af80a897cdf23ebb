package proxy_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"capsvc/client"
	"capsvc/proxy"
	"capsvc/wire"
)

func TestNothingReachesATeamsUpstreamWithoutAValidToken(t *testing.T) {
	f := newFixture(t, 1)
	p := f.proxy(func(c *proxy.Config) { c.Team = true }) // Its own token is no use to callers.
	for _, route := range []string{"GET /", "GET /v1/models?key=wrong", "OPTIONS /v1/messages", "DELETE /api/delete", "POST /v1/messages", "POST /tokenize"} {
		for _, header := range []string{"Accept: */*", "Authorization: Bearer", bearer("wrong"), "X-Api-Key: " + strings.Repeat("x", 9000)} {
			p.send(route, nil, header).expect(http.StatusUnauthorized, "must be a valid capsvc token")
		}
	}
	equal(t, len(f.arrivals), 0)
}

func TestATeamsProxyServesNobodyOnAServiceWithNoTokens(t *testing.T) {
	f := newFixture(t, 1)
	open := f.serve(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"admin":true,"auth":"none"}`) })
	p := f.proxy(team, func(c *proxy.Config) { c.Client, _ = client.New(open.URL, "") })
	p.ask("{}", bearer("anything")).expect(http.StatusServiceUnavailable, "--tokens-file")
	equal(t, p.Check(t.Context()), proxy.ErrNoTokens)
}

func TestATokenNamesTheUserAndIsSwappedForTheUpstreamsKey(t *testing.T) {
	f := newFixture(t, 1)
	for _, key := range []string{"upstream-key", ""} {
		p := f.proxy(team, func(c *proxy.Config) { c.UpstreamKey = key })
		for _, c := range []struct{ query, header, arrivesIn string }{
			{"", "Authorization: bearer " + dev2Token, "Authorization"}, {"", "X-Api-Key: " + dev2Token, "X-Api-Key"},
			{"", "X-Goog-Api-Key: " + dev2Token, "X-Goog-Api-Key"}, {"&key=" + dev2Token, bearer("stale"), "X-Goog-Api-Key"},
		} {
			p.send("POST /v1/messages?alt=sse"+c.query, nil, c.header, "Cookie: copy="+dev2Token, "Api-Key: "+dev1Token[1:])
			a := f.next("")
			equal(t, strings.TrimPrefix(a.Header.Get(c.arrivesIn), "Bearer "), key)
			equal(t, a.URL.RawQuery, "alt=sse")
			if all := fmt.Sprint(a.Header); strings.Contains(all, "456789abcdef") || strings.Contains(all, "stale") {
				t.Fatalf("the upstream got %s", all)
			}
			equal(t, f.reaches(1, 0).Holders[0].User, "dev-2")
			a.end()
			f.reaches(0, 0)
		}
	}
}

func TestRevokingATokenEndsItsStreamItsWaiterAndItsNextRequest(t *testing.T) {
	f := newFixture(t, 1)
	p := f.proxy(team)
	p.ask("running", bearer(dev1Token))
	a := f.next("running")
	a.stream("begun")
	waiting := p.ask("waiting", bearer(dev1Token))
	f.reaches(1, 1)
	f.allow("")
	receive(t, a.Context().Done())
	waiting.expect(http.StatusUnauthorized, "valid capsvc token")
	p.send("GET /v1/models", nil, bearer(dev1Token)).expect(http.StatusUnauthorized, "valid capsvc token")
	equal(t, len(f.arrivals), 0)
}

func TestAMadeUpHeaderGainsNothingOnATeamsProxy(t *testing.T) {
	f := newFixture(t, 3)
	p := f.proxy(team)
	_, anothers := f.holdAs(dev2Token)
	p.ask("own", bearer(dev1Token))
	f.next("own")
	running := within(f.reaches(2, 0).Holders[1].ID)
	f.set(wire.Settings{Cap: wire.To(2)})
	for i, header := range []string{anothers, running, within("unknown")} {
		p.ask(header, bearer(dev1Token), header)
		f.reaches(2, i+1)
	}
	equal(t, len(f.arrivals), 0)
}

func TestOnePersonsRequestWaitsForOneOfAnothersMany(t *testing.T) {
	f := newFixture(t, 1)
	p := f.proxy(team)
	for i := range 10 {
		p.ask("many", bearer(dev1Token))
		f.reaches(1, i)
	}
	p.ask("one", bearer(dev2Token))
	f.reaches(1, 10)
	f.next("many").end()
	f.next("one")
}

func TestATeamsProxySaysWhenItsPoolIsPerSubagent(t *testing.T) {
	f := newFixture(t, 1)
	f.set(wire.Settings{Per: wire.To(wire.PerSubagent)})
	notices := make(chan string, 2)
	f.proxy(team, func(c *proxy.Config) { c.Notify = func(notice string) { notices <- notice } }).ask("{}", bearer(dev1Token))
	if notice := receive(t, notices); !strings.HasSuffix(notice, "capsvc set p --per request") {
		t.Errorf("the notice is %q", notice)
	}
}
