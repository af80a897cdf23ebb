// Package api holds the running service against the /openapi.yaml that it serves.
package api

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"capsvc/httpapi"
	"capsvc/internal/redistest"
	"capsvc/test/harness"
)

const (
	admin = "admin-token-0123456789abcdef"
	dev1  = "dev1-token-0123456789abcdef"
	dev2  = "dev2-token-0123456789abcdef"

	acquire = "POST /v1/acquire"
	renew   = "POST /v1/renew"
	release = "POST /v1/release"
	patch   = "PATCH /v1/pools/{name}"
	remove  = "DELETE /v1/pools/{name}"
	evict   = "POST /v1/evict"
	slots   = "GET /slots"
	events  = "GET /v1/events"
	clients = "GET /v1/clients"
	usage   = "GET /v1/usage"
)

func TestTheDocumentedRoutesAreTheServedRoutes(t *testing.T) {
	// Echo's parameters run to the end of their segment.
	anyParameter := regexp.MustCompile(`[:{][^/]*`)
	var documented, served []string
	for route := range load(t, harness.Start(t)).operations() {
		documented = append(documented, anyParameter.ReplaceAllString(route, "*"))
	}
	for _, route := range httpapi.New(httpapi.Config{}).Routes() {
		if route.Method != http.MethodHead { // the document says once that it goes with GET
			served = append(served, anyParameter.ReplaceAllString(route.Method+" "+route.Path, "*"))
		}
	}
	slices.Sort(documented)
	slices.Sort(served)
	if diff := cmp.Diff(documented, served); diff != "" {
		t.Errorf("-documented +served:\n%s", diff)
	}
}

func TestEveryAnswerIsDocumentedAndEveryDocumentedAnswerIsGiven(t *testing.T) {
	tokens := filepath.Join(t.TempDir(), "tokens")
	if err := os.WriteFile(tokens, []byte(admin+" root admin\n"+dev1+" dev1\n"+dev2+" dev2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	redis := redistest.Start(t)
	r := load(t, harness.Start(t, "--redis", redis.URL(), "--tokens-file", tokens,
		"--cap", "2", "--pool", "p/small=1", "--recovery", "0s", "--lease", "10m", "--max-pools", "1", "--alias", "q=p"))

	ticketsLives(r)
	everyRoute(r)
	badInput(r)
	limits(r)
	pollOverviewUntil(r, 304)
	removal(r)
	r.expect(400, call{route: usage, token: admin, query: "?since=7"})
	r.expect(400, call{route: "GET /v1/me", token: admin, query: "?user=" + strings.Repeat("x", 129)})
	redis.Kill()
	for _, route := range []string{acquire, renew, release, patch, remove, evict, slots, clients, usage, "GET /readyz"} {
		r.expect(503, valid(route))
	}
	r.expect(200, valid("GET /metrics"))
	firstEventIs(r, "event: problem\n", "Error")
	pollOverviewUntil(r, 503)

	for route, operation := range r.operations() {
		for status := range operation.Responses.Map() {
			// The default answer is a 500, which takes a fault in the service.
			if status != "default" && !r.seen[route+" "+status] {
				t.Errorf("%s never answered %s", route, status)
			}
		}
	}
}

// valid is a call that succeeds if nothing else is wrong.
func valid(route string) call {
	c := call{route: route, parameter: "p", token: admin}
	switch route {
	case remove:
		c.parameter = "unknown"
	case acquire, renew, release, evict:
		c.body = `{"pool":"p","id":"valid"}`
	case patch:
		c.body = `{"paused":false}`
	case "GET /assets/{name}":
		c.parameter = "index.html"
	}
	return c
}

func ticketsLives(r *reference) {
	ticket := func(status int, route, token, fields, want string) {
		r.t.Helper()
		if body := r.expect(status, call{route: route, token: token, body: `{"pool":"p",` + fields + `}`}); !strings.Contains(body, want) {
			r.t.Errorf("%s %s: got %s, want %s in it", route, fields, body, want)
		}
	}
	ticket(200, acquire, dev1, `"id":"a","user":"x","model":"small","label":"l","user_cap":5,"place":7,"wait_ms":1,"priority":"high"`, "held")
	ticket(202, acquire, dev2, `"id":"b","model":"small"`, "model_full")
	ticket(202, acquire, dev1, `"id":"c","user_cap":1,"priority":"low","within":"unknown"`, "user_cap")
	ticket(200, acquire, admin, `"id":"d"`, "held")
	ticket(202, acquire, admin, `"id":"e"`, "pool_full")
	ticket(200, renew, dev1, `"id":"a"`, "held")
	ticket(200, renew, dev2, `"id":"adopted"`, "over")
	for _, route := range []string{acquire, renew, release, evict} {
		ticket(403, route, dev2, `"id":"a"`, "forbidden")
	}
	r.expect(403, call{route: patch, parameter: "p", token: dev2, body: `{"cap":9}`})
	r.expect(200, call{route: patch, parameter: "p", token: admin, body: `{"cap":1,"models":{"big":2,"small":null},"order":"fair","per":"request","user_cap":3,"rate":"60/m","adapt":true,"paused":true}`})
	ticket(202, acquire, admin, `"id":"e"`, "paused")
	ticket(200, release, admin, `"id":"d"`, "released")
	ticket(200, release, admin, `"id":"e"`, "cancelled")
	ticket(200, release, admin, `"id":"unknown"`, "cancelled")
	ticket(200, evict, admin, `"user":"dev2","dry_run":true`, "2")
	ticket(200, evict, admin, `"user":"dev2"`, "2")
	ticket(200, evict, admin, `"id":"unknown"`, "0")
	for _, route := range []string{acquire, renew} {
		ticket(410, route, admin, `"id":"d"`, "released")
		ticket(410, route, admin, `"id":"e"`, "cancelled")
		ticket(410, route, dev2, `"id":"b"`, "evicted")
	}
	for i, retryAfterMS := range []int{5000, 5000, 3_600_000} {
		ticket(200, release, dev1, fmt.Sprintf(`"id":"report-%d","model":"big","throttled":true,"retry_after_ms":%d`, i, retryAfterMS), "cancelled")
	}
	for _, query := range []string{"", "?pool=p&limit=0", "?pool=unused", "?format=json", "?format=text"} {
		r.expect(200, call{route: slots, token: dev1, query: query})
	}
	firstEventIs(r, "", "Slots")
	r.expect(200, call{route: patch, parameter: "p", token: admin, body: `{"cap":null,"models":null,"order":null,"per":null,"user_cap":null,"rate":null,"adapt":null,"paused":null}`})
}

func removal(r *reference) {
	r.expect(200, call{route: renew, token: admin, body: `{"pool":"other","id":"a"}`})
	r.expect(409, call{route: remove, token: admin, parameter: "other"})
	r.expect(409, call{route: remove, token: admin, parameter: "p"})
	r.expect(404, call{route: remove, token: admin, parameter: "unknown"})
	r.expect(400, call{route: remove, token: admin, parameter: strings.Repeat("x", 129)})
	r.expect(403, call{route: remove, token: dev1, parameter: "other"})
	r.expect(200, call{route: patch, token: admin, parameter: "other", body: `{"cap":1}`})
	r.expect(200, call{route: release, token: admin, body: `{"pool":"other","id":"a"}`})
	r.expect(200, call{route: remove, token: admin, parameter: "other"})
}

func everyRoute(r *reference) {
	for route, operation := range r.operations() {
		c := valid(route)
		if strings.HasPrefix(route, "GET") {
			r.expect(200, c)
		}
		c.origin = "https://elsewhere.example"
		r.expect(403, c)
		c.origin, c.token = "", ""
		if open := operation.Security != nil && len(*operation.Security) == 0; open {
			r.expect(200, c)
		} else {
			r.expect(401, c)
		}
	}
	r.expect(404, call{route: "GET /assets/{name}", parameter: "missing.js", token: dev1})
}

// pollOverviewUntil polls as a dashboard does, since the shared snapshot may lag.
func pollOverviewUntil(r *reference, status int) {
	c := valid("GET /v1/overview")
	redistest.Until(r.t, fmt.Sprint("the overview answers ", status), func() bool {
		response := r.open(c)
		defer response.Body.Close()
		c.etag = response.Header.Get("ETag")
		return response.StatusCode == status
	})
	r.expect(status, c)
}

// badInput checks the document's bounds too: it must refuse what the service refuses.
func badInput(r *reference) {
	long := func(field string, n int) string { return fmt.Sprintf(`%q:%q`, field, strings.Repeat("x", n)) }
	ticket := func(field string) string { return `{"pool":"p","id":"bad",` + field + `}` }
	badTickets := []string{
		`{"pool":"p"}`, `{"id":"x"}`, `{"id":"x",` + long("pool", 129) + `}`, `{"pool":"p",` + long("id", 129) + `}`,
		ticket(long("model", 257)), ticket(long("label", 257)),
		ticket(`"user_cap":1000001`), ticket(`"user_cap":-1`), ticket(`"wait_ms":-1`), ticket(`"place":-1`),
		ticket(`"priority":"urgent"`), ticket(long("within", 129)),
	}
	for route, bodies := range map[string][]string{
		acquire: badTickets,
		renew:   badTickets,
		release: {`{"pool":"p"}`},
		patch:   {`{}`, `{"cap":0}`, `{"cap":1000001}`, `{"order":"lifo"}`, `{"models":{"m":0}}`, `{"paused":"yes"}`, `{"per":"token"}`, `{"user_cap":0}`, `{"rate":"60"}`, `{"rate":60}`},
		evict:   {`{"pool":"p"}`, `{"pool":"p","id":"a","user":"dev1"}`},
	} {
		c := valid(route)
		for _, c.body = range append(bodies, `{`, ticket(`"unknown":1`)) {
			r.expect(400, c)
		}
		c.body = ticket(long("label", 64<<10))
		r.expect(413, c)
	}
	for _, query := range []string{"?limit=-1", "?limit=1001", "?limit=many"} {
		r.expect(400, call{route: slots, token: dev1, query: query})
		r.expect(400, call{route: events, token: dev1, query: query})
	}
	r.expect(400, call{route: slots, token: dev1, query: "?format=xml"})
}

func limits(r *reference) {
	r.expect(429, call{route: acquire, token: dev1, body: `{"pool":"second","id":"x"}`})
	r.expect(429, call{route: patch, parameter: "second", token: admin, body: `{"cap":1}`})

	var streams []io.Closer
	for full := false; !full && len(streams) < 2000; {
		response := r.open(valid(events))
		streams, full = append(streams, response.Body), response.StatusCode == 429
	}
	r.expect(429, valid(events))
	for _, stream := range streams {
		stream.Close()
	}
	redistest.Until(r.t, "there is room for a stream", func() bool {
		response := r.open(valid(events))
		return response.Body.Close() == nil && response.StatusCode == 200
	})
}

// firstEventIs holds a new stream's event, with the given line before its data, to a schema.
func firstEventIs(r *reference, name, schema string) {
	r.t.Helper()
	response := r.open(call{route: events, token: dev1, query: "?limit=7"})
	defer response.Body.Close()
	stream := bufio.NewReader(response.Body)
	head := make([]byte, len(name+"data: "))
	if _, err := io.ReadFull(stream, head); err != nil || string(head) != name+"data: " {
		r.t.Fatalf("the stream begins %q (%v)", head, err)
	}
	var data any
	if err := json.NewDecoder(stream).Decode(&data); err != nil {
		r.t.Fatal(err)
	}
	if err := r.Components.Schemas[schema].Value.VisitJSON(data); err != nil {
		r.t.Error(err)
	}
}

func TestWhatIsNoRouteGetsTheErrorBody(t *testing.T) {
	r := load(t, harness.Start(t))
	for route, status := range map[string]int{"GET /nothing": http.StatusNotFound, "GET /v1/acquire": http.StatusMethodNotAllowed} {
		response := r.open(call{route: route})
		var body map[string]any
		_ = json.NewDecoder(response.Body).Decode(&body)
		response.Body.Close()
		if err := r.Components.Schemas["Error"].Value.VisitJSON(body); err != nil || response.StatusCode != status {
			t.Errorf("%s: got %d with %v, want %d: %v", route, response.StatusCode, body, status, err)
		}
	}
}
