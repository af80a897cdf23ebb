package proxy_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"capsvc/client"
	"capsvc/httpapi"
	"capsvc/proxy"
	"capsvc/redisgate"
	"capsvc/wire"
)

const (
	adminToken = "aaaa456789abcdef0123456789abcdef"
	dev1Token  = "1111456789abcdef0123456789abcdef"
	dev2Token  = "2222456789abcdef0123456789abcdef"
)

// A fixture is a real service with a pool "p", and a stand-in upstream that answers when the test says.
type fixture struct {
	t          *testing.T
	admin      *client.Client
	service    *httptest.Server
	tokensFile string
	// away has a gateway answer in the service's place, and silent has nothing answer.
	away, silent atomic.Bool
	upstream     *httptest.Server
	arrivals     chan *arrival
	log          syncedText
}

type syncedText struct {
	sync.Mutex
	strings.Builder
}

func (s *syncedText) Write(text []byte) (int, error) {
	s.Lock()
	defer s.Unlock()
	return s.Builder.Write(text)
}

// An arrival is a request at the upstream.
type arrival struct {
	*http.Request
	body string
	w    http.ResponseWriter
	end  context.CancelFunc
}

func (a *arrival) stream(text string) {
	_, _ = io.WriteString(a.w, text)
	a.w.(http.Flusher).Flush()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(20 * time.Second):
		t.Fatal("nothing came")
	}
	return value
}

func newFixture(t *testing.T, slots int) *fixture {
	t.Parallel()
	f := &fixture{t: t, arrivals: make(chan *arrival, 100), tokensFile: filepath.Join(t.TempDir(), "tokens")}
	cfg, metrics := redisgate.DefaultConfig(), httpapi.NewMetrics()
	cfg.Defaults.Cap, cfg.Defaults.Per, cfg.Recovery, cfg.Lease = wire.To(slots), wire.To(wire.PerRequest), 0, 9*time.Second
	cfg.Aliases = map[string]string{"alias": "p"}
	gate, err := redisgate.Open(context.Background(), cfg)
	must(t, err)
	t.Cleanup(func() { gate.Close() })
	f.allow(dev1Token + " dev-1\n" + dev2Token + " dev-2\n")
	tokens, err := httpapi.LoadTokens("", f.tokensFile)
	must(t, err)
	go tokens.Follow(t.Context())
	api := httpapi.New(httpapi.Config{Gate: gate, Metrics: metrics, Tokens: tokens})
	f.service = f.serve(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case f.silent.Load():
			<-t.Context().Done()
		case f.away.Load():
			w.WriteHeader(http.StatusBadGateway)
		default:
			api.ServeHTTP(w, r)
		}
	})
	f.admin, err = client.New(f.serve(api.ServeHTTP).URL, adminToken)
	must(t, err)
	f.upstream = f.serve(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		ended, end := context.WithCancel(t.Context())
		f.arrivals <- &arrival{r, string(body), w, end}
		<-ended.Done()
	})
	return f
}

func (f *fixture) allow(members string) {
	must(f.t, os.WriteFile(f.tokensFile, []byte(adminToken+" lead admin\n"+members), 0o600))
}

func (f *fixture) serve(handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	f.t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return server
}

func (f *fixture) loseService() {
	f.away.Store(true)
	f.service.CloseClientConnections()
}

// A front is a proxy, from its callers' side.
type front struct {
	*proxy.Proxy
	t   *testing.T
	url string
}

func team(c *proxy.Config) { c.Team, c.Client = true, c.Client.WithToken("") }

func upstreamAt(address string) func(*proxy.Config) {
	return func(c *proxy.Config) { c.Upstream, _ = proxy.ParseUpstream(address) }
}

// proxy starts dev-1's own, unless the changes say otherwise.
func (f *fixture) proxy(changes ...func(*proxy.Config)) front {
	c, err := client.New(f.service.URL, dev1Token)
	must(f.t, err)
	cfg := proxy.Config{Client: c, Ticket: wire.Ticket{Pool: "p"}, Limits: proxy.DefaultLimits, Log: slog.New(slog.NewTextHandler(&f.log, nil))}
	cfg.Notify = func(string) {}
	upstreamAt(f.upstream.URL)(&cfg)
	for _, change := range changes {
		change(&cfg)
	}
	p := proxy.New(cfg)
	return front{p, f.t, f.serve(p.ServeHTTP).URL}
}

// A try is one request to a proxy.
type try struct {
	t        *testing.T
	hangUp   context.CancelFunc
	answered chan *http.Response
}

var asSent = &http.Transport{DisableCompression: true}

// send takes a route such as "GET /v1/models", and headers such as "Name: value".
func (p front) send(route string, body io.Reader, headers ...string) try {
	ctx, hangUp := context.WithCancel(p.t.Context())
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(ctx, method, p.url+path, body)
	must(p.t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if request.Header.Set(name, value); name == "Host" {
			request.Host = value
		}
	}
	answered := make(chan *http.Response, 1)
	go func() {
		response, _ := asSent.RoundTrip(request)
		answered <- response
	}()
	return try{p.t, hangUp, answered}
}

// ask sends a model request.
func (p front) ask(body string, headers ...string) try {
	return p.send("POST /v1/messages", strings.NewReader(body), headers...)
}

func (t try) response() *http.Response {
	t.t.Helper()
	response := receive(t.t, t.answered)
	if response == nil {
		t.t.Fatal("the connection broke")
	}
	return response
}

// expect reads the whole answer, which must have that status and contain those words.
func (t try) expect(status int, words string) *http.Response {
	t.t.Helper()
	response := t.response()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status || !strings.Contains(string(body), words) {
		t.t.Fatalf("got %d %s (%v), want %d with %q", response.StatusCode, body, err, status, words)
	}
	return response
}

// next waits for the upstream's next request, which must have that body.
func (f *fixture) next(body string) *arrival {
	f.t.Helper()
	a := receive(f.t, f.arrivals)
	equal(f.t, a.body, body)
	return a
}

func (f *fixture) until(condition func(wire.Pool) bool) wire.Pool {
	f.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		slots, err := f.admin.Slots(f.t.Context(), "p", 100)
		must(f.t, err)
		pool := append(slots.Pools, wire.Pool{})[0]
		if condition(pool) {
			return pool
		}
		if time.Now().After(deadline) {
			f.t.Fatalf("the pool stays at %+v", pool)
		}
	}
}

func (f *fixture) reaches(held, waiting int) wire.Pool {
	f.t.Helper()
	return f.until(func(p wire.Pool) bool { return p.Held == held && p.Waiting == waiting })
}

func (f *fixture) set(settings wire.Settings) {
	_, err := f.admin.Patch(f.t.Context(), "p", settings)
	must(f.t, err)
}

func (f *fixture) evict(ticket wire.Entry) {
	_, err := f.admin.Evict(f.t.Context(), wire.Eviction{Pool: "p", ID: ticket.ID})
	must(f.t, err)
}

// holdAs takes a slot as the plugin would, and gives the header that names it.
func (f *fixture) holdAs(token string) (*client.Slot, string) {
	slot, err := f.admin.WithToken(token).Hold(f.t.Context(), wire.Ticket{Pool: "p"}, client.HoldOptions{})
	must(f.t, err)
	return slot, within(slot.Ticket().ID)
}

func within(id string) string       { return "X-Capsvc-Within: other=kept&p=" + id }
func bearer(token string) string    { return "Authorization: Bearer " + token }
func asSubagent(id string) []string { return []string{claudeMain, "X-Claude-Code-Agent-Id: " + id} }

const claudeMain = "X-Claude-Code-Session-Id: session"
