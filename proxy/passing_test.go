package proxy_test

import (
	"bufio"
	"compress/gzip"
	"compress/zlib"
	"io"
	"mime/multipart"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"capsvc/proxy"
	"capsvc/wire"
)

func TestARequestAndItsAnswerPassUnchangedAndUnbuffered(t *testing.T) {
	f := newFixture(t, 1)
	const body = `{ "messages": [{"model":"inner"}],  "model": "Big" }`
	call := f.proxy().send("POST /v1/messages?beta=true", strings.NewReader(body), "X-Api-Key: sk-own", "User-Agent: Anthropic/JS 1")
	a := f.next(body)
	equal(t, a.RequestURI+a.Header.Get("X-Api-Key")+a.Header.Get("Accept-Encoding"), "/v1/messages?beta=truesk-own")
	equal(t, "http://"+a.Host, f.upstream.URL)
	a.w.Header().Set("Request-Id", "r1")
	a.w.WriteHeader(http.StatusTeapot)
	a.stream("first\n")
	response := call.response()
	equal(t, response.Status+response.Header.Get("Request-Id"), "418 I'm a teapotr1")
	line, _ := bufio.NewReader(response.Body).ReadString('\n')
	equal(t, line, "first\n")
	holder := f.reaches(1, 0).Holders[0]
	equal(t, holder.Model+" "+holder.Label+" "+holder.User, "big Anthropic dev-1")
	a.end()
	f.reaches(0, 0)
}

func TestAPostCountsUnlessItIsKnownToBeFree(t *testing.T) {
	f := newFixture(t, 1)
	f.set(wire.Settings{Paused: wire.To(true)})
	p := f.proxy()
	for _, route := range []string{
		"GET /v1/models", "HEAD /api/hello", "GET /api/tags", "DELETE /v1/files/f", "POST /v1/messages/count_tokens?beta=true",
		"POST /v1/responses/input_tokens", "POST /v1beta/models/gemini-2.5:countTokens", "POST /api/show", "POST /tokenize", "POST /files",
	} {
		call := p.send(route, nil)
		f.next("").end()
		call.expect(http.StatusOK, "")
	}
	const named = `{"model":"m"}`
	for i, c := range []struct{ route, body, model string }{
		{"POST /v1/messages", named, "m"}, {"POST /v1/chat/completions", named, "m"}, {"POST /v1/completions", named, "m"},
		{"POST /codex/responses", named, "m"}, {"POST /api/chat", named, "m"}, {"POST /api/generate", named, "m"},
		{"POST /v1beta/models/gemini-2.5:streamGenerateContent?alt=sse", named, "gemini-2.5"},
		{"POST /v1/messages", `{"model":"decoy","mod\u0065l":"m"}`, "m"},
		{"POST /v1/messages", "\ufeff\r\n" + named, "m"},
		{"POST /something/new", "", ""}, {"PUT /v1/completions", named, "m"}, {"GET /v1/completions", named, "m"},
		{"POST /v1/completions/tokenize", named, "m"}, {"POST /v1/completions%3F/messages/count_tokens", named, "m"},
		{"POST /codex/responses", "\x28\xb5\x2f\xfd" + named, ""}, // zstd
		{"POST /v1/messages", `{"model":"a\tb` + strings.Repeat("é", 500) + `"}`, `a\tb` + strings.Repeat("é", 62)},
	} {
		p.send(c.route, strings.NewReader(c.body), asSubagent(string(rune('a'+i)))...)
		equal(t, f.reaches(0, i+1).Queue[i].Model, c.model)
	}
	equal(t, len(f.arrivals), 0)
}

func TestACompressedBodyCountsForItsModelAndPassesUnchanged(t *testing.T) {
	f := newFixture(t, 4)
	f.set(wire.Settings{Models: wire.To(wire.ModelCaps{"m": new(1)})})
	p := f.proxy(func(c *proxy.Config) { c.Limits.Body = 1 << 20 })
	for encoding, newWriter := range map[string]func(io.Writer) io.WriteCloser{
		"GZIP":    func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
		"deflate": func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
		"br":      func(w io.Writer) io.WriteCloser { return brotli.NewWriter(w) },
		"zstd":    func(w io.Writer) io.WriteCloser { z, _ := zstd.NewWriter(w); return z },
	} {
		compress := func(padding int) string {
			var body strings.Builder
			w := newWriter(&body)
			_, _ = io.WriteString(w, `{"input":"`+strings.Repeat("x", padding)+`","model":"m"}`)
			must(t, w.Close())
			return body.String()
		}
		send := func(body string) try {
			return p.send("POST /v1/responses", strings.NewReader(body), "Content-Encoding: "+encoding)
		}
		send(compress(1<<20)).expect(http.StatusRequestEntityTooLarge, "over 1 MiB")

		body := compress(200_000)
		send(body)
		first := f.next(body)
		send(body)
		equal(t, f.reaches(1, 1).Queue[0].Reason, wire.ModelFull)
		first.end()
		f.next(body).end()
		f.reaches(0, 0)
	}
}

func TestAFormCountsForItsModelAndPassesUnchanged(t *testing.T) {
	f := newFixture(t, 4)
	f.set(wire.Settings{Models: wire.To(wire.ModelCaps{"whisper": new(1)})})
	var body strings.Builder
	form := multipart.NewWriter(&body)
	must(t, form.WriteField("file", strings.Repeat("sound", 100_000)))
	must(t, form.WriteField("model", "whisper"))
	must(t, form.Close())
	p := f.proxy()
	for range 2 {
		p.send("POST /v1/audio/transcriptions", strings.NewReader(body.String()), "Content-Type: "+form.FormDataContentType())
	}
	f.next(body.String())
	equal(t, f.reaches(1, 1).Queue[0].Reason, wire.ModelFull)
}

func TestAPathGoesUnderTheUpstreamsWithOneVersion(t *testing.T) {
	f := newFixture(t, 1)
	for _, c := range [][3]string{
		{"/", "/v1/models", "/v1/models"}, {"/v1/", "/v1/models", "/v1/models"}, {"/v1", "/models", "/v1/models"},
		{"/api/paas/v4", "/v1/a%2Fb", "/api/paas/v4/a%2Fb"}, {"/api/anthropic", "/v1/models", "/api/anthropic/v1/models"},
		{"/v1beta", "/v1beta/models", "/v1beta/models"},
	} {
		f.proxy(upstreamAt(" "+f.upstream.URL+c[0])).send("GET "+c[1], nil)
		equal(t, f.next("").RequestURI, c[2])
	}
}

func TestAWebPageAWebSocketAndAPathThatClimbsAreRefused(t *testing.T) {
	f := newFixture(t, 1)
	p := f.proxy()
	for _, header := range []string{"Origin: https://page.example", "Origin: null", "Sec-Fetch-Site: cross-site", "Host: rebound.example"} {
		p.ask("{}", header).expect(http.StatusForbidden, "no web page")
		p.send("GET /v1/models", nil, header).expect(http.StatusForbidden, "no web page")
	}
	p.send("GET /v1/responses", nil, "Connection: Upgrade", "Upgrade: WebSocket").expect(http.StatusUpgradeRequired, "use HTTP")
	p.send("GET /v1/../admin", nil).expect(http.StatusBadRequest, "out of the path")
	p.send("GET /v1/%2e%2e/admin", nil).expect(http.StatusBadRequest, "out of the path")
	p.send("TRACE /", nil).expect(http.StatusMethodNotAllowed, "POST")
	p.send("GET /v1/models", nil, "Connection: Upgrade", "Upgrade: h2c")
	equal(t, f.next("").Header.Get("Upgrade"), "")
}

func TestNoRequestIsSteeredToAnotherHost(t *testing.T) {
	f := newFixture(t, 1)
	other := f.serve(func(http.ResponseWriter, *http.Request) { t.Error("the other host was called") })
	host, p := other.Listener.Addr().String(), f.proxy()
	for _, line := range []string{"GET " + other.URL + "/", "CONNECT " + host} {
		connection, err := net.Dial("tcp", strings.TrimPrefix(p.url, "http://"))
		must(t, err)
		defer connection.Close()
		_, _ = io.WriteString(connection, line+" HTTP/1.1\r\nHost: "+host+"\r\n\r\n")
		status, _ := bufio.NewReader(connection).ReadString('\n')
		equal(t, status, "HTTP/1.1 400 Bad Request\r\n")
	}
	call := p.send("GET //"+host+"/", nil, "Host: "+host, "X-Forwarded-Host: "+host)
	a := f.next("")
	http.Redirect(a.w, a.Request, other.URL, http.StatusTemporaryRedirect)
	a.end()
	call.expect(http.StatusTemporaryRedirect, "")
}

// vLLM, like any server on FastAPI, redirects a path with a slash too many to its own address.
func TestARedirectLeadsNoCallerRoundATeamsProxy(t *testing.T) {
	f := newFixture(t, 1)
	p := f.proxy(team, upstreamAt(f.upstream.URL+"/base"))
	redirect := func(to string) try {
		call := p.ask("", bearer(dev1Token))
		a := f.next("")
		http.Redirect(a.w, a.Request, to, http.StatusTemporaryRedirect)
		a.end()
		return call
	}
	for _, to := range []string{f.upstream.URL + "/base/v1/new?a=1", "/base/v1/new?a=1"} {
		equal(t, redirect(to).expect(http.StatusTemporaryRedirect, "").Header.Get("Location"), "/v1/new?a=1")
	}
	for _, to := range []string{f.upstream.URL + "/outside", f.service.URL + "/base/v1/new"} {
		redirect(to).expect(http.StatusBadGateway, "give that address as --upstream")
	}
}

func TestBodiesPastALimitAreRefusedAtOnce(t *testing.T) {
	f := newFixture(t, 1)
	f.set(wire.Settings{Paused: wire.To(true)})
	p := f.proxy(team, func(c *proxy.Config) { c.Limits.Body, c.Limits.Waiting = 1<<20, 3<<20 })
	large := strings.Repeat("x", 1<<20)
	unmeasured := func(body string) io.Reader { return io.MultiReader(strings.NewReader(body)) }
	p.ask(large+"x", bearer(dev1Token)).expect(http.StatusRequestEntityTooLarge, "over 1 MiB")
	p.send("POST /v1/messages", unmeasured(large+"x"), bearer(dev1Token)).expect(http.StatusRequestEntityTooLarge, "over 1 MiB")

	p.send("POST /v1/messages", unmeasured(large), bearer(dev1Token))
	f.reaches(0, 1)
	p.ask(large, bearer(dev1Token)).expect(http.StatusServiceUnavailable, "too many requests are waiting")
	p.ask(large, bearer(dev2Token))
	f.reaches(0, 2)
	p.ask(large, bearer(adminToken)).expect(http.StatusServiceUnavailable, "too many requests are waiting")

	f.set(wire.Settings{Paused: wire.To(false)})
	equal(t, len(receive(t, f.arrivals).body), len(large))
	p.ask(large, bearer(adminToken))
	f.reaches(1, 2)
}

func TestATokenIsCheckedEvenWithNoRoomToWait(t *testing.T) {
	f := newFixture(t, 1)
	f.proxy(team, func(c *proxy.Config) { c.Limits.Waiting = 0 }).send("GET /v1/models", nil, bearer(dev1Token))
	f.next("")
}

func TestSilenceFreesASlotButALongAnswerIsNotCut(t *testing.T) {
	f := newFixture(t, 1)
	p := f.proxy(func(c *proxy.Config) { c.Limits.Silence = time.Second })
	unanswered := p.ask("unanswered")
	a := f.next("unanswered")
	long := p.ask("long")
	unanswered.expect(http.StatusGatewayTimeout, "sent nothing for 1s")
	receive(t, a.Context().Done())

	a = f.next("long")
	for range 25 {
		a.stream(".")
		time.Sleep(100 * time.Millisecond)
	}
	body, err := io.ReadAll(long.response().Body)
	equal(t, len(body), 25)
	equal(t, err, io.ErrUnexpectedEOF)
	f.reaches(0, 0)
}

func TestAnUpstreamThatIsDownIsExplainedWithNoKeyOrPrompt(t *testing.T) {
	f := newFixture(t, 1)
	f.upstream.Close()
	p := f.proxy()
	p.send("POST /v1/messages?key=secret", strings.NewReader("secret"), bearer("secret")).expect(http.StatusBadGateway, `{"error":{"message":"capsvc: no answer from`)
	p.send("POST /api/chat", nil).expect(http.StatusBadGateway, `{"error":"capsvc: no answer from`)
	f.reaches(0, 0)
	f.log.Lock()
	defer f.log.Unlock()
	if log := f.log.String(); strings.Contains(log, "secret") || !strings.Contains(log, "check --upstream") {
		t.Errorf("the log is %q", log)
	}
}
