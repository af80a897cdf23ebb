package redisgate

import "time"

const (
	busySweep = 250 * time.Millisecond
	idleSweep = 5 * time.Second
)

// A pool is the goroutine that executes the script for one pool's calls, and sweeps when
// there are none. Others reach only its mailbox and what is shared, so the rest needs no lock.
type pool struct {
	gate   *Gate
	name   string
	target target
	mailbox
	shared shared

	queue    []*call
	parked   map[string][]*call // by ticket id
	sweepDue bool               // an execution is wanted even with no call
	grantDue *time.Timer        // fires when a rate or a cool-down allows a grant
	activity string
	indexed  bool           // whether it has been added to the index
	stored   storedSettings // the latest that it has seen, in case Redis loses them
	revisions
}

func (p *pool) serve() {
	interval := busySweep
	sweep := time.NewTicker(interval)
	defer sweep.Stop()
	p.grantDue = time.NewTimer(idleSweep)
	p.grantDue.Stop()
	for p.readInbox() {
		if p.sweepDue || len(p.queue) > 0 {
			p.executeBatch()
			select {
			case <-sweep.C:
				p.checkForMissedMessage()
			default:
			}
			continue
		}
		p.noteIfUnused()
		if wanted := p.sweepInterval(); wanted != interval {
			interval = wanted
			sweep.Reset(interval)
		}
		select {
		case <-p.wake:
		case <-p.grantDue.C:
			p.sweepDue = true
		case <-sweep.C:
			p.checkForMissedMessage()
			p.sweepDue = true
		}
	}
	if p.gate.ctx.Err() == nil {
		p.retire()
		return
	}
	p.gate.state.noteStop(p.name, p.activity == idle || p.activity == retired)
	p.failAll(errClosed)
}

func (p *pool) sweepInterval() time.Duration {
	if p.activity == busy {
		return busySweep
	}
	return idleSweep
}

// retire removes from Redis what a dropped pool no longer needs, unless another replica has just used it.
func (p *pool) retire() {
	g := p.gate
	if r, err := g.execute(p.target, execution{stored: p.stored, batch: []*call{{op: "retire"}}}); err == nil && r.activity == retired {
		g.removeFromIndex(p.name)
		g.state.noteStop(p.name, true)
	}
}
