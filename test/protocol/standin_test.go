package protocol

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"path"
	"testing"
	"time"
)

func milliseconds(n int) time.Duration { return time.Duration(n) * time.Millisecond }

// A standIn is an HTTP server whose every call waits for the test to answer it. It is reached
// through pipes, because a simulated clock does not advance while a socket is being read.
type standIn struct {
	t           *testing.T
	connections chan net.Conn
	calls       chan call

	last    call
	leaseMS float64
}

type call struct {
	route   string
	body    fields
	arrived time.Time
	answer  chan answer
}

// newStandIn serves every client that is made before the test ends, whatever its URL.
func newStandIn(t *testing.T) *standIn {
	s := &standIn{t: t, connections: make(chan net.Conn), calls: make(chan call), leaseMS: 30_000}
	server, usual := &http.Server{Handler: s}, http.DefaultTransport
	go func() { _ = server.Serve(s) }()
	http.DefaultTransport = &http.Transport{DialContext: s.dial}
	t.Cleanup(func() {
		server.Close()
		time.Sleep(time.Minute) // for a release that is still being repeated
		http.DefaultTransport = usual
	})
	return s
}

func (s *standIn) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case s.connections <- far:
		return near, nil
	case <-s.t.Context().Done():
		return nil, net.ErrClosed
	}
}

func (s *standIn) Accept() (net.Conn, error) {
	select {
	case conn := <-s.connections:
		return conn, nil
	case <-s.t.Context().Done():
		return nil, net.ErrClosed
	}
}

func (s *standIn) Close() error   { return nil }
func (s *standIn) Addr() net.Addr { return &net.TCPAddr{} }

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := call{route: path.Base(r.URL.Path), arrived: time.Now(), answer: make(chan answer, 1)}
	body, _ := io.ReadAll(r.Body)
	_ = json.Unmarshal(body, &c.body)
	select {
	case s.calls <- c:
	case <-s.t.Context().Done():
	}
	select {
	case a := <-c.answer:
		a.write(w)
	case <-r.Context().Done():
	}
}

func (a answer) write(w http.ResponseWriter) {
	if a.Close {
		panic(http.ErrAbortHandler)
	}
	for name, value := range a.Headers {
		w.Header().Set(name, value)
	}
	w.WriteHeader(a.Status)
	if a.JSON != nil {
		_ = json.NewEncoder(w).Encode(a.JSON)
	}
	_, _ = io.WriteString(w, a.Text)
}

func (s *standIn) answer(c call, a answer) {
	if a.Status == 0 && !a.Close {
		s.t.Fatal("the table has no such answer")
	}
	if lease, ok := a.JSON["lease_ms"].(float64); ok {
		s.leaseMS = lease
	}
	time.Sleep(milliseconds(a.DelayMS))
	c.answer <- a
}

func (s *standIn) expectCall(want step) call {
	var got call
	select {
	case got = <-s.calls:
	case <-time.After(time.Minute):
		s.t.Fatalf("no %s came", want.Call)
	}
	if id := got.body["id"]; got.route != want.Call || id == "" || id != cmp.Or(s.last.body["id"], id) {
		s.t.Fatalf("got %s %v, want the ticket's %s", got.route, got.body, want.Call)
	}
	for name, value := range want.Body {
		if got.body[name] != value {
			s.t.Errorf("%s is %v, want %v", name, got.body[name], value)
		}
	}
	if wait, _ := got.body["wait_ms"].(float64); want.Parks != nil && (*want.Parks != (wait > 0) || wait > s.leaseMS/3) {
		s.t.Errorf("wait_ms is %v, but parks is %v", wait, *want.Parks)
	}
	if gap := got.arrived.Sub(s.last.arrived); want.AfterMS != nil && (gap < milliseconds(want.AfterMS[0]) || gap > milliseconds(want.AfterMS[1])) {
		s.t.Errorf("it came after %s, want %v ms", gap, want.AfterMS)
	}
	s.last = got
	return got
}

func (s *standIn) expectQuiet(d time.Duration) {
	select {
	case got := <-s.calls:
		s.t.Fatalf("got %s %v, want no call", got.route, got.body)
	case <-time.After(d):
	}
}
