package faults

import (
	"bytes"
	"net"
	"sync"
	"testing"
	"time"
)

// A fault is what a proxy does to the traffic that passes through it.
type fault int

const (
	healthy      fault = iota
	reset              // closes each connection
	blackHole          // swallows everything, and as it ends, closes each connection that lost bytes
	silence            // swallows everything, even a close, and a connection that lost bytes stays silent for good
	lostReplies        // lets a script with calls run, and every other time closes the connection instead of answering
	lostMessages       // swallows what Redis sends its subscribers
)

// A proxy forwards TCP on loopback: from a client to capsvc, or from capsvc to Redis.
type proxy struct {
	addr string

	mu          sync.Mutex
	targets     []string // each new connection goes to the next of them
	nextTarget  int
	fault       fault
	latency     time.Duration            // added on the way to the target
	rewrite     func(data []byte) []byte // applied both ways, if not nil
	connections map[*connection]bool
	replies     int
	drops       int
}

type connection struct {
	client, server                       net.Conn
	subscribed, calling, damaged, silent bool
}

func startProxy(t *testing.T, targets ...string) *proxy {
	// A port of the system's choice might be one that an ended test's client still sends its release to.
	listener, err := net.Listen("tcp", freeAddr(t))
	must(t, err)
	p := &proxy{addr: listener.Addr().String(), targets: targets, connections: map[*connection]bool{}}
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

func (p *proxy) locked(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

func (p *proxy) set(f fault) {
	p.locked(func() {
		p.fault = f
		for c := range p.connections {
			if c.damaged || f == reset {
				c.close()
			}
		}
	})
}

func setAll(proxies []*proxy, f fault) {
	for _, p := range proxies {
		p.set(f)
	}
}

func (p *proxy) retarget(target string)          { p.locked(func() { p.targets = []string{target} }) }
func (p *proxy) delay(latency time.Duration)     { p.locked(func() { p.latency = latency }) }
func (p *proxy) rewriteBy(f func([]byte) []byte) { p.locked(func() { p.rewrite = f }) }

// dropped is how many reads a fault has kept from their receiver.
func (p *proxy) dropped() (n int) {
	p.locked(func() { n = p.drops })
	return n
}

func (p *proxy) serve(client net.Conn) {
	defer client.Close()
	var target string
	p.locked(func() {
		target = p.targets[p.nextTarget%len(p.targets)]
		p.nextTarget++
	})
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	c := &connection{client: client, server: server}
	defer c.close()
	p.locked(func() { p.connections[c] = true })
	defer p.locked(func() { delete(p.connections, c) })
	var directions sync.WaitGroup
	directions.Go(func() { p.forward(c, client, server) })
	directions.Go(func() { p.forward(c, server, client) })
	directions.Wait()
}

type packet struct {
	data []byte
	due  time.Time
}

func (p *proxy) forward(c *connection, from, to net.Conn) {
	packets := make(chan packet, 64)
	go func() {
		defer close(packets)
		buffer := make([]byte, 32<<10)
		for {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			if next, passes := p.admit(c, from == c.client, bytes.Clone(buffer[:n])); passes {
				packets <- next
			}
		}
	}()
	for next := range packets {
		time.Sleep(time.Until(next.due))
		_, _ = to.Write(next.data) // the other direction notices a closed connection
	}
	p.locked(func() {
		if c.silent = c.silent || p.fault == silence; !c.silent {
			c.close()
		}
	})
}

// admit applies the fault to what has just been read.
func (p *proxy) admit(c *connection, fromClient bool, data []byte) (next packet, passes bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if fromClient {
		has := func(word string) bool { return bytes.Contains(data, []byte("\r\n"+word+"\r\n")) }
		c.subscribed = c.subscribed || has("subscribe")
		c.calling = p.fault == lostReplies && (has("acquire") || has("renew") || has("release"))
		next.due = time.Now().Add(p.latency)
	} else if c.calling {
		c.calling, p.replies = false, p.replies+1
		c.damaged = p.replies%2 == 1
	}
	switch {
	case p.fault == silence, c.silent:
		c.silent = true
	case p.fault == blackHole, p.fault == lostMessages && c.subscribed && !fromClient:
		c.damaged = true
	case p.fault == reset, c.damaged && p.fault != lostMessages:
		c.close()
	default:
		if next.data = data; p.rewrite != nil {
			next.data = p.rewrite(data)
		}
		return next, true
	}
	p.drops++
	return next, false
}

func (c *connection) close() {
	c.client.Close()
	c.server.Close()
}
