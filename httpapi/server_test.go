package httpapi

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"capsvc/internal/redistest"
	"capsvc/redisgate"
	"capsvc/wire"
)

type service struct {
	t   testing.TB
	url string
}

func handler(t testing.TB, redis string, tokens *Tokens) http.Handler {
	cfg, metrics := redisgate.DefaultConfig(), NewMetrics()
	cfg.Redis, cfg.Defaults.Cap, cfg.Recovery, cfg.Observer = redis, wire.To(1), 0, metrics
	gate, err := redisgate.Open(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { gate.Close() })
	return New(Config{Gate: gate, Metrics: metrics, Tokens: tokens, Stopping: t.Context().Done()})
}

func start(t testing.TB, redis string, tokens *Tokens) service {
	server := httptest.NewServer(handler(t, redis, tokens))
	t.Cleanup(server.Close)
	return service{t, server.URL}
}

// open sends a request such as "POST /path", with headers such as "Name: value".
func (s service) open(request, body string, headers ...string) *http.Response {
	s.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, _ := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if r.Header.Set(name, value); name == "Host" {
			r.Host = value
		}
	}
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		s.t.Fatal(err)
	}
	return response
}

func (s service) send(request, body string, headers ...string) (int, string) {
	s.t.Helper()
	response := s.open(request, body, headers...)
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func (s service) want(code int, part, request, body string, headers ...string) string {
	s.t.Helper()
	got, text := s.send(request, body, headers...)
	if got != code || !strings.Contains(text, part) {
		s.t.Errorf("%s %.80s %v = %d %s; want %d with %q", request, body, headers, got, text, code, part)
	}
	return text
}

func TestTicketGoesThroughItsStates(t *testing.T) {
	s := start(t, redisgate.Embedded, nil)
	s.want(200, `"state":"held"`, "POST /v1/acquire", `{"pool":" Zai ","id":"a"}`)
	s.want(202, `"reason":"pool_full","position":1,"cap":1,"held":1`, "POST /v1/acquire/", "\ufeff{\"pool\":\"zai\",\"id\":\"b\",\"wait_ms\":20}\r\n")
	s.want(200, `"user": "anonymous"`, "GET //slots?pool=ZAI", "")
	s.want(200, `"state":"released"`, "POST /v1/release", `{"pool":"zai","id":"a"}`)
	s.want(410, `"state":"released"`, "POST /v1/renew", `{"pool":"zai","id":"a"}`)
	s.want(200, `"lease_ms":30000`, "POST /v1/acquire", `{"pool":"zai","id":"b"}`)
	s.want(200, `"state":"ended"`, "POST /v1/release", `{"pool":"zai","id":"late"}`)
	s.want(410, `"state":"ended"`, "POST /v1/acquire", `{"pool":"zai","id":"late"}`)
}

func TestBadInputNamesTheFixAndChangesNothing(t *testing.T) {
	s := start(t, redisgate.Embedded, nil)
	for _, bad := range [][3]string{
		{"POST /v1/acquire", ``, "must be a JSON object"},
		{"POST /v1/acquire", `pool=p&id=a`, "its fields are pool, id, user"},
		{"POST /v1/acquire", `[]`, "must be a JSON object"},
		{"POST /v1/acquire", `{"pool":"p","id":"a"}{}`, "nothing after it"},
		{"POST /v1/acquire", `{"id":"a"}`, "pool is required"},
		{"POST /v1/acquire", `{"pool":"p","id":" "}`, "id is required"},
		{"POST /v1/acquire", `{"pool":"p","id":1}`, "must be a string"},
		{"POST /v1/acquire", `{"pool":"p/m","id":"a"}`, "the model in its own field"},
		{"POST /v1/acquire", `{"pool":"p","id":"a","wait":5}`, "wait_ms"},
		{"POST /v1/acquire", `{"pool":"p","id":"a","wait_ms":-1}`, "negative"},
		{"POST /v1/acquire", `{"pool":"p","id":"a","user_cap":1.5}`, "whole number"},
		{"POST /v1/acquire", `{"pool":"p","id":"a","user_cap":-1}`, "from 1 to"},
		{"POST /v1/acquire", `{"pool":"p","id":"a","place":-1}`, "earlier answer"},
		{"POST /v1/acquire", `{"pool":"p","id":"a","priority":"urgent"}`, "high or normal or low"},
		{"POST /v1/acquire", `{"pool":"p","id":"a","throttled":true}`, "no field"},
		{"POST /v1/release", `{"pool":"p","id":1}`, `\"id\" must be a string`},
		{"PATCH /v1/pools/p", `{"rate":60}`, "rate needs a unit: 60/s, 60/m or 60/h"},
		{"PATCH /v1/pools/p", `{"per":"token"}`, "subagent or request"},
		{"POST /v1/renew", `{"pool":"p","id":"a","user":"x\ty"}`, "control characters"},
		{"POST /v1/renew", `{"pool":"p","id":"a","label":"` + strings.Repeat("x", 257) + `"}`, "shorten it to 256"},
		{"PATCH /v1/pools/p", `{}`, "at least one of"},
		{"PATCH /v1/pools/p", `{"cap":0}`, "paused"},
		{"PATCH /v1/pools/p", `{"cap":3,"order":"random"}`, "fifo or fair"},
		{"PATCH /v1/pools/p", `{"models":{"m":1,"M":2}}`, "twice"},
		{"PATCH /v1/pools/p", `{"paused":"yes"}`, "true or false"},
		{"PATCH /v1/pools/p%2Fm", `{"cap":1}`, "the model in its own field"},
		{"POST /v1/evict", `{"pool":"p"}`, "either id"},
		{"GET /slots?limit=lots", ``, "whole number"},
		{"GET /slots?format=xml", ``, "json or text"},
		{"GET /v1/events?limit=5000", ``, "from 0 to 1000"},
	} {
		s.want(400, bad[2], bad[0], bad[1])
	}
	s.want(413, "64 KiB", "POST /v1/acquire", strings.Repeat(" ", maxBody+1))
	s.want(405, "POST", "GET /v1/acquire", "")
	s.want(404, "openapi", "GET /v2/acquire", "")
	s.want(200, `"evicted":0`, "POST /v1/evict", `{"pool":"typo","id":"a"}`)
	s.want(200, `"pools": []`, "GET /slots?pool=typo", "")
	s.want(200, `"pools": []`, "GET /slots", "")
}

func TestInputAsOtherProgramsWriteItWorks(t *testing.T) {
	s := start(t, strings.Replace(redistest.Start(t).URL(), "redis", "valkey", 1), nil)
	s.want(200, "held", "POST /v1/acquire", `{"pool":"..","id":"a","wait_ms":10000.0,"user_cap":2.0,"priority":" High"}`)
	s.want(202, `"place":1798898003260597`, "POST /v1/acquire", `{"pool":"..","id":"b","wait_ms":33.3333,"place":1.798898003260597e15}`)
	s.want(200, `"paused":true`, "PATCH /v1/pools/..", `{"paused":true,"cap":1e1,"models":{"m":2.0}}`)
	s.want(200, `"rate":"60/m"`, "PATCH /v1/pools/%20../", `{"rate":"60 RPM"}`)
	s.want(200, "released", "POST /v1/release", `{"pool":"..","id":"a","throttled":true,"retry_after_ms":1e30}`)
	for _, path := range []string{"/healthz", "/readyz", "/slots", "/plugin.tgz"} {
		if body := s.want(200, "", "HEAD "+path, ""); body != "" {
			t.Errorf("HEAD %s has a body", path)
		}
	}
}

func TestMeSaysWhatASlotIsHeldForInEachPool(t *testing.T) {
	url := redistest.Start(t).URL()
	a, b := start(t, url, nil), start(t, url, nil)
	a.want(200, `"per":{"default":"subagent","pools":{}}`, "GET /v1/me", "")
	a.want(200, `"per":"request"`, "PATCH /v1/pools/zai", `{"per":"Request"}`)
	redistest.Until(t, "the other replica knows", func() bool {
		_, me := b.send("GET /v1/me", "")
		return strings.Contains(me, `"pools":{"zai":"request"}`)
	})
	b.want(200, `"per":"request"`, "POST /v1/acquire", `{"pool":"zai","id":"a"}`)
}

func TestABatchTokensTicketsAreLowWhateverTheyAsk(t *testing.T) {
	tokens, _ := tokensFile(t, token1+" nightly batch\n"+token2+" dev")
	s := start(t, redisgate.Embedded, tokens)
	s.want(200, "held", "POST /v1/acquire", `{"pool":"p","id":"holder"}`, bearer(token2))
	s.want(202, `"position":1`, "POST /v1/acquire", `{"pool":"p","id":"batch","priority":"high"}`, bearer(token1))
	s.want(202, `"position":1`, "POST /v1/acquire", `{"pool":"p","id":"person"}`, bearer(token2))
	s.want(200, `"priority": "low"`, "GET /slots", "", bearer(token2))
}

func TestNobodyBorrowsAnotherUsersSlot(t *testing.T) {
	tokens, _ := tokensFile(t, token1+" one\n"+token2+" two")
	s := start(t, redisgate.Embedded, tokens)
	s.want(200, "held", "POST /v1/acquire", `{"pool":"p","id":"outer"}`, bearer(token1))
	s.want(202, "waiting", "POST /v1/acquire", `{"pool":"p","id":"theirs","within":"outer"}`, bearer(token2))
	s.want(200, "held", "POST /v1/acquire", `{"pool":"p","id":"own","within":"outer"}`, bearer(token1))
}

func TestEventsCountACoolDownDown(t *testing.T) {
	s := start(t, redisgate.Embedded, nil)
	for _, id := range []string{"a", "b"} {
		s.want(200, "", "POST /v1/release", `{"pool":"p","id":"`+id+`","model":"m","throttled":true,"retry_after_ms":60000}`)
	}
	s.want(200, `capsvc_throttled_total{pool="p"} 2`, "GET /metrics", "")
	stream := s.open("GET /v1/events", "")
	defer stream.Body.Close()
	notes := map[string]bool{}
	for lines := bufio.NewScanner(stream.Body); len(notes) < 2 && lines.Scan(); {
		if _, note, ok := strings.Cut(lines.Text(), "cooling down for "); ok {
			notes[note[:2]] = true
		} else if strings.Contains(lines.Text(), "ping") {
			t.Fatalf("the stream stood still after %v", notes)
		}
	}
}

func TestOddNamesStayText(t *testing.T) {
	s := start(t, redistest.Start(t).URL(), nil)
	s.want(200, "held", "POST /v1/acquire", `{"pool":"}{ 100%","id":"[+","user":"(é","model":"\"","label":"a\u001b[31m\tb\n"}`)
	s.want(200, `"cap":7`, "PATCH /v1/pools/%7D%7B%20100%25", `{"cap":7}`)
	var slots wire.Slots
	if err := json.Unmarshal([]byte(s.want(200, "", "GET /slots", "")), &slots); err != nil {
		t.Fatal(err)
	}
	p := slots.Pools[0]
	if e := p.Holders[0]; p.Name != "}{ 100%" || p.Cap != 7 || e.ID != "[+" || e.User != "(é" || e.Model != `"` || e.Label != "a [31m b" {
		t.Errorf("pool = %+v", p)
	}
}

func TestWithNoTokenAWebPageCanNeitherDriveNorRead(t *testing.T) {
	s := start(t, redisgate.Embedded, nil)
	const ticket = `{"pool":"p","id":"a"}`
	s.want(403, "another origin", "POST /v1/acquire", ticket, "Origin: https://site.example")
	s.want(403, "another origin", "POST /v1/acquire", ticket, "Origin: null")
	s.want(403, "another origin", "POST /v1/acquire", ticket, "Origin: http://127.0.0.1:1", "Sec-Fetch-Site: same-site")
	s.want(403, "another origin", "GET /slots", "", "Origin: https://site.example")
	s.want(403, "localhost", "GET /slots", "", "Host: rebound.example")
	s.want(200, `"pools": []`, "GET /slots", "", "Host: LOCALHOST:7420")
	s.want(200, "held", "POST /v1/acquire", ticket, "Origin: "+s.url)
}

func TestEventsFollowAnotherReplicaAndRedis(t *testing.T) {
	redis := redistest.Start(t)
	a, b := start(t, redis.URL(), nil), start(t, redis.URL(), nil)
	stream := a.open("GET /v1/events", "")
	defer time.AfterFunc(time.Minute, func() { stream.Body.Close() }).Stop()
	lines := bufio.NewScanner(stream.Body)
	expect := func(part string) {
		for lines.Scan() {
			if strings.Contains(lines.Text(), part) {
				return
			}
		}
		t.Fatalf("no event with %s", part)
	}
	expect(`data: {"pools":[]}`)
	b.want(200, "held", "POST /v1/acquire", `{"pool":"p","id":"a"}`)
	expect(`"holders":[{"id":"a"`)
	redis.Kill()
	expect("event: problem")
	a.want(503, "redis_unreachable", "GET /readyz", "")
	a.want(200, "capsvc_redis_up 0", "GET /metrics", "")
	redis.Restart()
	expect(`"holders":[]`)
}

func TestReplicasCountEachEventOnceAndAgreeOnGauges(t *testing.T) {
	url := redistest.Start(t).URL()
	a, b := start(t, url, nil), start(t, url, nil)
	a.want(200, "", "POST /v1/acquire", `{"pool":"p","id":"1"}`)
	a.want(202, "", "POST /v1/acquire", `{"pool":"p","id":"2"}`)
	a.want(202, "", "POST /v1/acquire", `{"pool":"p","id":"3"}`)
	b.want(200, "", "POST /v1/release", `{"pool":"p","id":"1"}`)
	b.want(200, "", "POST /v1/renew", `{"pool":"p","id":"4"}`)
	a.want(200, "", "POST /v1/evict", `{"pool":"p","id":"4"}`)
	for name, want := range map[string][2]int{
		"grants_total": {1, 1}, "adoptions_total": {0, 1}, "evictions_total": {1, 0}, "lapses_total": {0, 0},
		"wait_seconds_count": {1, 1}, "hold_seconds_count": {1, 1},
		"pool_cap": {1, 1}, "pool_held": {1, 1}, "pool_waiting": {1, 1},
	} {
		for i, s := range []service{a, b} {
			s.want(200, fmt.Sprintf("capsvc_%s{pool=\"p\"} %d\n", name, want[i]), "GET /metrics", "")
		}
	}
}

func TestEventStreamsAreLimitedUntilOneCloses(t *testing.T) {
	s := start(t, redisgate.Embedded, nil)
	var last *http.Response
	for range maxStreams {
		if last = s.open("GET /v1/events", ""); last.StatusCode != http.StatusOK {
			t.Fatal(last.Status)
		}
	}
	s.want(429, "event streams", "GET /v1/events", "")
	last.Body.Close()
	redistest.Until(t, "a stream is taken again", func() bool {
		stream := s.open("GET /v1/events", "")
		defer stream.Body.Close()
		return stream.StatusCode == http.StatusOK
	})
}
