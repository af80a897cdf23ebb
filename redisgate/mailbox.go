package redisgate

import (
	"capsvc/wire"
)

// A mailbox is how other goroutines have a pool's goroutine do something.
type mailbox struct {
	inbox []func(*pool) // guarded by Gate.mu
	wake  chan struct{}
}

// Whether a message may open a pool when there are MaxPools, and all of them are in use.
// Only new work can be refused: what is running or stored already must be served.
const (
	withinLimit = false
	pastLimit   = true
)

// send has a pool's goroutine call message, and starts that goroutine if need be.
func (g *Gate) send(name string, mayPassLimit bool, message func(*pool)) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		return errClosed
	}
	p := g.pools[name]
	if p == nil {
		if !g.makeRoom() && !mayPassLimit {
			return wire.Errorf(wire.Limit, "%d pools are in use, the limit; use one of them, or raise --max-pools", len(g.pools))
		}
		p = g.openPool(name)
	}
	p.inbox, p.shared.unused = append(p.inbox, message), false
	p.wakeUp()
	return nil
}

func (m *mailbox) wakeUp() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// readInbox acts on the messages, and says whether more can come.
func (p *pool) readInbox() (open bool) {
	p.gate.mu.Lock()
	inbox := p.inbox
	p.inbox, open = nil, p.gate.pools[p.name] == p && p.gate.ctx.Err() == nil
	p.gate.mu.Unlock()
	for _, message := range inbox {
		message(p)
	}
	return open
}
