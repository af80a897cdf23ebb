//go:build unix

package cli

import (
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"time"
)

// What a link does with a new connection.
type linkState int

const (
	forwarding linkState = iota
	resetting
	swallowing // It stays open, and never carries a byte.
)

// A link is the network between a command and the service.
type link struct {
	url     string
	target  string
	latency time.Duration // of a round trip

	mu     sync.Mutex
	state  linkState
	routes []*route
}

// A route is one connection through a link.
type route struct {
	near, far net.Conn
	silent    atomic.Bool
}

func (f *fixture) newLink(target string, latency time.Duration) *link {
	address, err := url.Parse(target)
	f.must(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.must(err)
	l := &link{url: address.Scheme + "://" + listener.Addr().String(), target: address.Host, latency: latency}
	f.Cleanup(func() { listener.Close(); l.cut(resetting) })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			l.connect(near)
		}
	}()
	return l
}

func (l *link) connect(near net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state == resetting {
		near.Close()
		return
	}
	far, err := net.Dial("tcp", l.target)
	if err != nil {
		near.Close()
		return
	}
	r := &route{near: near, far: far}
	r.silent.Store(l.state == swallowing)
	l.routes = append(l.routes, r)
	time.AfterFunc(l.latency, func() { // the handshake
		go r.forward(near, far, l.latency/2)
		r.forward(far, near, l.latency/2)
	})
}

func (r *route) forward(from io.Reader, to io.WriteCloser, delay time.Duration) {
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		time.Sleep(delay)
		if r.silent.Load() {
			return
		}
		if _, _ = to.Write(buffer[:n]); err != nil {
			to.Close()
			return
		}
	}
}

// cut closes every connection at both ends, and says what becomes of new ones.
func (l *link) cut(state linkState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range l.routes {
		r.near.Close()
		r.far.Close()
	}
	l.state, l.routes = state, nil
}

func (l *link) mend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.state = forwarding
}

// silence kills the open connections and tells neither end, as a NAT that has forgotten them.
func (l *link) silence() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range l.routes {
		r.silent.Store(true)
	}
}
