package proxy_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"capsvc/client"
	"capsvc/proxy"
	"capsvc/wire"
)

// GG Coder sends no header that names a session, and may compress its body.
func TestACallerThatHangsUpLosesItsTicketAndItsIdenticalRetryKeepsItsPlace(t *testing.T) {
	f := newFixture(t, 1)
	p, compressed := f.proxy(), "\x28\xb5\x2f\xfd\x00\x58"
	send := func() try {
		return p.send("POST /codex/responses", strings.NewReader(compressed), "Content-Encoding: zstd")
	}
	running := p.ask("running")
	a := f.next("running")
	first := send()
	f.reaches(1, 1)
	p.ask("later")
	f.reaches(1, 2)
	first.hangUp()
	f.reaches(1, 1)
	retry := send()
	f.reaches(1, 2)

	running.hangUp()
	receive(t, a.Context().Done())
	a = f.next(compressed)
	equal(t, a.Header.Get("Content-Encoding"), "zstd")
	p.ask("last")
	f.reaches(1, 2)
	a.end()
	retry.expect(http.StatusOK, "")

	a = f.next("later")
	send() // It has been answered, so this is new work.
	f.reaches(1, 2)
	a.end()
	f.next("last")
}

// After a short wait, a ticket's first call parks, so it has not been told its place when its caller hangs up.
func TestARetryKeepsItsPlaceInAQueueThatHadBeenMovingFast(t *testing.T) {
	f := newFixture(t, 1)
	p, gone := f.proxy(), make(chan struct{})
	watched := p
	watched.url = f.serve(func(w http.ResponseWriter, r *http.Request) {
		defer close(gone)
		p.ServeHTTP(w, r)
	}).URL
	holder, _ := f.holdAs(dev2Token)
	p.ask("quick")
	f.reaches(1, 1)
	holder.Release()
	a := f.next("quick")

	first := watched.ask("first")
	f.reaches(1, 1)
	p.ask("later")
	f.reaches(1, 2)
	first.hangUp()
	receive(t, gone)
	f.reaches(1, 1)
	p.ask("first")
	f.reaches(1, 2)
	a.end()
	f.next("first")
}

func TestBegunSubagentsGoFirstAndTheirMainAgentBeforeThem(t *testing.T) {
	f := newFixture(t, 1)
	p := f.proxy()
	for _, headers := range [][]string{{claudeMain}, asSubagent("begun")} {
		call := p.ask("first", headers...)
		f.next("first").end()
		call.expect(http.StatusOK, "")
	}
	slot, _ := f.holdAs(dev2Token)
	for i, headers := range [][]string{asSubagent("new"), asSubagent("begun"), {claudeMain}} {
		p.ask(string(rune('a'+i)), headers...)
		f.reaches(1, i+1)
	}
	slot.Release()
	for _, body := range []string{"c", "b", "a"} {
		f.next(body).end()
	}
}

func TestBatchWorkStaysLowEvenAfterAPrompt(t *testing.T) {
	f := newFixture(t, 2)
	const prompt = `{"tools":[{"name":"Read"}],"messages":[{"role":"user","content":"hello"}]}`
	f.proxy().ask(prompt, claudeMain)
	f.reaches(1, 0)
	f.proxy(func(c *proxy.Config) { c.Ticket.Priority = wire.Low }).ask(prompt, claudeMain)
	holders := f.reaches(2, 0).Holders
	equal(t, holders[0].Priority+" "+holders[1].Priority, "high low")
}

func TestATitleIsNotHigh(t *testing.T) {
	f := newFixture(t, 1)
	f.proxy().ask(`{"tools":[],"messages":[{"role":"user","content":"give this a title"}]}`, claudeMain)
	equal(t, f.reaches(1, 0).Holders[0].Priority, "")
}

func refuse(a *arrival, status int) {
	a.w.Header().Set("Retry-After", "30")
	a.w.WriteHeader(status)
	a.stream("slow down")
	a.end()
}

func coolsDown(p wire.Pool) bool { return len(p.Models) > 0 && p.Models[0].CoolDownMS > 0 }

func TestTheProvidersRefusalsArePassedOnAndReported(t *testing.T) {
	for _, status := range []int{429, 503, 529} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			f := newFixture(t, 4)
			p := f.proxy()
			for range 2 {
				call := p.ask(`{"model":"m"}`)
				refuse(f.next(`{"model":"m"}`), status)
				equal(t, call.expect(status, "slow down").Header.Get("Retry-After"), "30")
			}
			f.until(coolsDown)
		})
	}
}

func TestAnEvictedWaiterGetsTheAnswerThatStopsItsAgent(t *testing.T) {
	f := newFixture(t, 1)
	f.set(wire.Settings{Paused: wire.To(true)})
	p := f.proxy()
	call := p.ask("{}", claudeMain)
	f.evict(f.reaches(0, 1).Queue[0])
	header := call.expect(http.StatusTooManyRequests, "evicted").Header
	equal(t, header.Get("X-Should-Retry")+header.Get("Retry-After"), "false")

	call = p.ask("{}", "User-Agent: Anthropic/JS") // GG Coder
	f.evict(f.reaches(0, 1).Queue[0])
	call.expect(http.StatusBadRequest, `"type":"invalid_request_error"`)
}

func TestAnEvictionBreaksAStreamOffAndStopsItsRetryOnce(t *testing.T) {
	f := newFixture(t, 1)
	p := f.proxy()
	call := p.ask("same")
	a := f.next("same")
	a.stream("begun")
	response := call.response()
	f.evict(f.reaches(1, 0).Holders[0])
	_, err := io.ReadAll(response.Body)
	equal(t, err, io.ErrUnexpectedEOF)
	receive(t, a.Context().Done())
	p.ask("same").expect(http.StatusBadRequest, "evicted")

	call = p.ask("same")
	f.next("same")
	f.evict(f.reaches(1, 0).Holders[0])
	call.expect(http.StatusBadRequest, "evicted")
}

func TestARequestThatHoldsASlotPassesTwoProxiesAtCapOneAndUsesTheRateOnce(t *testing.T) {
	f := newFixture(t, 1)
	f.set(wire.Settings{Rate: wire.To(wire.Rate("1/h"))})
	slot, header := f.holdAs(dev1Token)
	call := f.proxy(upstreamAt(f.proxy(team).url)).ask("one", header, bearer(dev1Token))
	a := f.next("one")
	passedOn := a.Header.Get("X-Capsvc-Within")
	if !strings.HasPrefix(passedOn, "other=kept&p=") || strings.Contains(passedOn, slot.Ticket().ID) {
		t.Errorf("the upstream got %q", passedOn)
	}
	f.reaches(1, 0)
	a.end()
	call.expect(http.StatusOK, "")
}

func TestAProxyOnAnAliasBorrowsFromThePoolAndLendsToIt(t *testing.T) {
	f := newFixture(t, 1)
	_, header := f.holdAs(dev1Token)
	onAlias := func(c *proxy.Config) { c.Ticket.Pool = "Alias" }
	f.proxy(onAlias, upstreamAt(f.proxy(team, onAlias).url)).ask("one", header, bearer(dev1Token))
	f.next("one")
	f.reaches(1, 0)
}

func TestAProxyUnderARunBorrowsItsSlotForOneRequestAtATime(t *testing.T) {
	f := newFixture(t, 1)
	slot, _ := f.holdAs(dev1Token)
	p := f.proxy(func(c *proxy.Config) { c.Within = client.Within("alias=" + slot.Ticket().ID) })
	p.ask("one")
	a := f.next("one")
	p.ask("two")
	f.reaches(1, 1)
	a.end()
	f.next("two")
}

func TestDrainingSendsWaitersAwayAndLetsAnswersEnd(t *testing.T) {
	f := newFixture(t, 1)
	p := f.proxy()
	running := p.ask("running")
	a := f.next("running")
	waiting := p.ask("waiting")
	f.reaches(1, 1)
	p.Drain()
	waiting.expect(http.StatusServiceUnavailable, "shutting down")
	a.stream("whole")
	a.end()
	running.expect(http.StatusOK, "whole")
}

func TestALongWaitIsExplained(t *testing.T) {
	f := newFixture(t, 1)
	f.set(wire.Settings{Paused: wire.To(true)})
	notices := make(chan string, 2)
	f.proxy(func(c *proxy.Config) { c.Notify = func(notice string) { notices <- notice } }).ask("{}")
	if notice := receive(t, notices); !strings.Contains(notice, "in p at position 1") || !strings.Contains(notice, "paused") {
		t.Errorf("the notice is %q", notice)
	}
}
