package proxy

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"time"

	"capsvc/client"
)

func newTransport() http.RoundTripper {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	transport.DisableCompression = true // It would ask for gzip and unpack it, on the caller's behalf.
	// Over HTTP/2 every request shares one connection, which a sleep or a VPN can drop in silence.
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: time.Minute}
	return transport
}

// A modelRequest has been read, and has its slot.
type modelRequest struct {
	slot  *client.Slot
	body  []byte
	retry retry
}

// An exchange is one request to the upstream, and its answer.
type exchange struct {
	*Proxy
	who member
	// counted is nil for a request that needs no slot.
	counted *modelRequest

	silence *time.Timer
	// status is the upstream's, once it has answered.
	status int
	// unlink keeps the end of the slot from ending the exchange.
	unlink func() bool
}

var (
	errSilent = errors.New("silent")
	// A caller would follow the redirect, with its token and with no slot.
	errRedirected = problemf(http.StatusBadGateway, "the upstream redirects elsewhere: have the proxy's admin give that address as --upstream")
)

// forward passes a request on and its answer back. It returns an error only if nothing has been
// written. If the answer breaks off, it panics with http.ErrAbortHandler, so that the caller
// cannot take a part for the whole.
func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, who member, counted *modelRequest) (failure error) {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	e := &exchange{Proxy: p, who: who, counted: counted}
	e.silence = time.AfterFunc(p.Limits.Silence, func() { cancel(errSilent) })
	defer e.silence.Stop()
	if counted != nil {
		e.unlink = context.AfterFunc(counted.slot.Context(), func() { cancel(context.Cause(counted.slot.Context())) })
		defer e.unlink()
	}
	stopWatching := func() {}
	defer func() {
		stopWatching()
		if e.status != 0 && errors.As(context.Cause(ctx), new(*client.EndedError)) {
			counted.retry.noteCutOff()
		}
	}()
	reverse := httputil.ReverseProxy{
		Transport:     p.transport,
		Rewrite:       e.rewrite,
		FlushInterval: -1,
		ErrorLog:      slog.NewLogLogger(p.Log.Handler(), slog.LevelWarn),
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			failure = e.whyUnanswered(context.Cause(ctx), err)
		},
		ModifyResponse: func(response *http.Response) error {
			if !redirectThroughProxy(response, p.Upstream) && p.Team {
				return errRedirected
			}
			e.begin(response)
			stopWatching = failWritesAfter(ctx, w)
			return nil
		},
	}
	reverse.ServeHTTP(w, r.WithContext(ctx))
	if counted != nil && e.status/100 == 2 {
		counted.retry.noteAnswered(counted.slot.Ticket().Place)
	}
	return failure
}

func (e *exchange) rewrite(r *httputil.ProxyRequest) {
	out := r.Out
	// With no offer to upgrade, no answer can turn the connection into a tunnel.
	for _, name := range []string{"Connection", "Upgrade", "Expect"} {
		out.Header.Del(name)
	}
	if e.Team {
		swapKey(out, e.who.key, e.UpstreamKey)
	}
	address(r, e.Upstream)
	if e.counted == nil {
		return
	}
	out.Header.Set(client.WithinHeader, string(e.onward(withinOf(r.In), e.counted.slot.Ticket())))
	body := e.counted.body
	out.ContentLength, out.TransferEncoding, out.Body = int64(len(body)), nil, nil
	if len(body) > 0 {
		out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		out.Body, _ = out.GetBody()
	}
}

// begin takes in the upstream's status and headers.
func (e *exchange) begin(response *http.Response) {
	e.status = response.StatusCode
	response.Body = watchedBody{response.Body, func() { e.silence.Reset(e.Limits.Silence) }}
	if retryAfter, throttled := client.Throttled(response); throttled && e.counted != nil {
		e.unlink()
		e.counted.slot.ReleaseThrottled(retryAfter)
	}
}

// failWritesAfter ends an answer with ctx, even if its caller has stopped reading. Once stop
// has returned, w is no longer touched.
func failWritesAfter(ctx context.Context, w http.ResponseWriter) (stop func()) {
	done := make(chan struct{})
	cancel := context.AfterFunc(ctx, func() {
		defer close(done)
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now())
	})
	return func() {
		if !cancel() {
			<-done
		}
	}
}

func (e *exchange) whyUnanswered(cause, err error) error {
	switch {
	case errors.Is(cause, errSilent):
		return problemf(http.StatusGatewayTimeout, "%s sent nothing for %s: check that server, or ask for a streamed answer", e.Upstream.Host, e.Limits.Silence)
	case errors.Is(err, errRedirected):
		return err
	case cause != nil:
		return e.explain(cause)
	}
	return problemf(http.StatusBadGateway, "no answer from %s (%v): start that server, or check --upstream", e.Upstream.Host, err)
}

// A watchedBody calls progress before each read.
type watchedBody struct {
	io.ReadCloser
	progress func()
}

func (b watchedBody) Read(buffer []byte) (int, error) {
	b.progress()
	return b.ReadCloser.Read(buffer)
}
