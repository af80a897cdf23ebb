package faults

import (
	"bytes"
	"net"
	"sync"
	"testing"
)

// A fault is what a proxy does to the traffic between a replica and Redis.
type fault int

const (
	healthy      fault = iota
	reset              // closes each connection
	blackHole          // swallows everything
	lostReplies        // lets a script with calls run, and every other time closes the connection instead of answering
	lostMessages       // swallows what subscribers are sent
)

// A proxy forwards TCP on loopback.
type proxy struct {
	addr string

	mu      sync.Mutex
	target  string
	fault   fault
	links   map[*link]bool
	replies int
	drops   int
}

type link struct {
	client, server               net.Conn
	subscribed, calling, damaged bool
}

func startProxy(t *testing.T, target string) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	p := &proxy{addr: listener.Addr().String(), target: target, links: map[*link]bool{}}
	t.Cleanup(func() {
		listener.Close()
		p.set(reset)
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client)
		}
	}()
	return p
}

// addBehindProxy starts a replica that has a path of its own to Redis.
func (d *deployment) addBehindProxy(redisAddr string, args ...string) *proxy {
	p := startProxy(d.t, redisAddr)
	d.addReplica(nil, append([]string{"--redis", "redis://" + p.addr}, args...)...)
	return p
}

// set changes the fault. Connections that have lost bytes end with it, as TCP would end them.
func (p *proxy) set(f fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault = f
	for l := range p.links {
		if l.damaged || f == reset {
			l.close()
		}
	}
}

func setAll(proxies []*proxy, f fault) {
	for _, p := range proxies {
		p.set(f)
	}
}

func (p *proxy) retarget(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = target
}

// dropped is how many reads a fault has kept from their receiver.
func (p *proxy) dropped() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.drops
}

func (p *proxy) serve(client net.Conn) {
	defer client.Close()
	p.mu.Lock()
	target := p.target
	p.mu.Unlock()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	l := &link{client: client, server: server}
	p.mu.Lock()
	p.links[l] = true
	p.mu.Unlock()
	go p.pump(l, client, server)
	p.pump(l, server, client)
	p.mu.Lock()
	delete(p.links, l)
	p.mu.Unlock()
}

func (p *proxy) pump(l *link, from, to net.Conn) {
	defer l.close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if p.passes(l, from == l.client, buffer[:n]) {
			if _, err := to.Write(buffer[:n]); err != nil {
				return
			}
		}
	}
}

func (p *proxy) passes(l *link, request bool, data []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if request {
		has := func(word string) bool { return bytes.Contains(data, []byte("\r\n"+word+"\r\n")) }
		l.subscribed = l.subscribed || has("subscribe")
		l.calling = p.fault == lostReplies && (has("acquire") || has("renew") || has("release"))
	} else if l.calling {
		l.calling, p.replies = false, p.replies+1
		l.damaged = p.replies%2 == 1
	}
	switch {
	case p.fault == blackHole, p.fault == lostMessages && l.subscribed && !request:
		l.damaged = true
	case p.fault == reset, l.damaged && p.fault != lostMessages:
		l.close()
	default:
		return true
	}
	p.drops++
	return false
}

func (l *link) close() {
	l.client.Close()
	l.server.Close()
}
