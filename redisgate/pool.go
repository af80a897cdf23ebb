package redisgate

import "time"

const (
	busySweep = 250 * time.Millisecond
	idleSweep = 5 * time.Second
)

// A pool is the goroutine that executes the script for one pool's calls, and sweeps when
// there are none. Others reach it only through its mailbox, so the rest needs no lock.
type pool struct {
	gate   *Gate
	name   string
	target target
	mailbox

	queue    []*call
	parked   map[string][]*call // by ticket id
	sweepDue bool               // an execution is wanted even with no call
	activity string
	revisions
}

func (g *Gate) newPool(name string) *pool {
	return &pool{
		gate: g, name: name, target: g.target(name), mailbox: mailbox{wake: make(chan struct{}, 1)},
		parked: map[string][]*call{}, sweepDue: true,
	}
}

func (p *pool) serve() {
	g := p.gate
	g.cfg.Observer.Opened(p.name)
	g.addToIndex(g.ctx, p.name)
	interval := busySweep
	sweep := time.NewTicker(interval)
	defer sweep.Stop()
	for {
		p.readInbox()
		if g.ctx.Err() != nil {
			p.readInbox() // nothing is sent after Close, so this is the last of it
			p.failAll(errClosed)
			return
		}
		if p.sweepDue || len(p.queue) > 0 {
			p.executeBatch()
			select {
			case <-sweep.C:
				p.checkForMissedMessage()
			default:
			}
			continue
		}
		if p.activity == retired && g.retire(p) {
			return
		}
		if wanted := p.sweepInterval(); wanted != interval {
			interval = wanted
			sweep.Reset(interval)
		}
		select {
		case <-p.wake:
		case <-sweep.C:
			p.checkForMissedMessage()
			p.sweepDue = true
		}
	}
}

func (p *pool) sweepInterval() time.Duration {
	if p.activity == busy {
		return busySweep
	}
	return idleSweep
}
