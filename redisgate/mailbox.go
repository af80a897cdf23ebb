package redisgate

import (
	"maps"
	"slices"

	"capsvc/wire"
)

// A mailbox is how other goroutines have a pool's goroutine do something.
type mailbox struct {
	inbox []func(*pool) // guarded by Gate.mu
	wake  chan struct{}
}

// send has a pool's goroutine call message, and starts that goroutine if need be.
func (g *Gate) send(name string, message func(*pool)) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		return errClosed
	}
	p := g.pools[name]
	if p == nil {
		if len(g.pools) >= g.cfg.MaxPools {
			return wire.Errorf(wire.Limit, "there are %d pools, the limit; use one of them, or raise --max-pools", len(g.pools))
		}
		p = g.newPool(name)
		g.pools[name] = p
		g.tasks.Go(p.serve)
	}
	p.inbox = append(p.inbox, message)
	p.wakeUp()
	return nil
}

func (m *mailbox) wakeUp() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

func (p *pool) readInbox() {
	p.gate.mu.Lock()
	inbox := p.inbox
	p.inbox = nil
	p.gate.mu.Unlock()
	for _, message := range inbox {
		message(p)
	}
}

// watch makes sure that a pool is swept and listed.
func (g *Gate) watch(name string) { _ = g.send(name, func(*pool) {}) }

func (g *Gate) poolNames() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Keys(g.pools))
}
