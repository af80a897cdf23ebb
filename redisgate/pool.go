package redisgate

import (
	"context"
	"slices"
	"time"

	"capsvc/wire"
)

const (
	busySweep = 250 * time.Millisecond
	idleSweep = 5 * time.Second
	maxBatch  = 96 // keeps a script run to a few milliseconds
)

var errClosed = wire.Errorf(wire.RedisUnreachable, "this replica is shutting down; try again")

// A pool is the goroutine that runs the script for one pool's calls. Others reach it
// only through Gate.send, so all below inbox needs no lock.
type pool struct {
	gate   *Gate
	name   string
	target target
	wake   chan struct{}
	inbox  []func(*pool)

	queue    []*call
	parked   map[string][]*call // by ticket id
	due      bool               // a run is wanted even with no call
	activity string

	heard   version // the parked calls have had every change up to here
	latest  int64   // the highest revision that a run has seen
	overdue int64   // latest at the last sweep: by the next, its message should have come
}

func (p *pool) serve() {
	g := p.gate
	g.cfg.Observer.Event(p.name, Opened, -1)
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
		if p.due || len(p.queue) > 0 {
			p.run()
			select {
			case <-sweep.C:
				p.checkNews()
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
			p.checkNews()
			p.due = true
		}
	}
}

func (p *pool) sweepInterval() time.Duration {
	if p.activity == busy {
		return busySweep
	}
	return idleSweep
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

// run sends the calls at the front of the queue, or none, in one script run.
func (p *pool) run() {
	g := p.gate
	var batch []*call
	var args []any
	for room := maxBatch; room > 0 && len(p.queue) > 0; p.queue = p.queue[1:] {
		c := p.queue[0]
		p.queue[0], c.queued = nil, false
		if !c.ended {
			batch, args = append(batch, c), c.appendArgs(args, g.draining.Load())
			room -= 1 + c.weight
		}
	}
	var r reply
	err := g.use(g.ctx, func(ctx context.Context) (err error) {
		r, err = p.target.run(ctx, g.redis, script, args)
		return err
	})
	if err != nil {
		// Calls that came meanwhile fail too, or they would wait for two timeouts.
		p.queue, p.due, p.activity = append(p.queue, batch...), false, busy
		p.readInbox()
		p.failAll(err)
		return
	}
	p.due, p.activity = r.activity == behind, r.activity
	p.follow(r)
	// Waiters are woken last, because Go runs first the goroutine that it readied last.
	for i, c := range batch {
		if c.claim == nil {
			c.answer, c.now = r.answers[i], r.now
			p.end(c, g.cfg.refusal(c.answer))
		}
	}
	eachEvent(r.events, func(e event) {
		p.tell(e)
		g.cfg.Observer.Event(p.name, e.kind, e.took(r.now))
	})
	for i, c := range batch {
		if c.claim != nil && !c.ended {
			p.answerClaim(c, r.answers[i])
		}
	}
}

// answerClaim ends an acquire or a renew, or leaves it parked.
func (p *pool) answerClaim(c *call, answer string) {
	if err := p.gate.cfg.refusal(answer); err != nil {
		p.end(c, err)
		return
	}
	cl := c.claim
	status, adopted := parseStatus(answer)
	cl.status, cl.ticket.Place = status, status.Place
	left := time.Until(cl.deadline)
	if p.gate.draining.Load() {
		left = 0
	}
	unexplained := status.State == wire.Waiting && !cl.explained
	if status.State != cl.parksWhile || adopted || left <= 0 && !unexplained {
		p.end(c, nil)
	} else if cl.timer == nil {
		p.parked[cl.ticket.ID] = append(p.parked[cl.ticket.ID], c)
		p.gate.parked.Add(1)
		cl.timer = time.AfterFunc(left, func() { _ = p.gate.send(p.name, c.enqueue) })
	}
}

// tell passes one of this replica's own events to the calls parked on that ticket.
func (p *pool) tell(e event) {
	for _, c := range slices.Clone(p.parked[e.id]) {
		switch cl := c.claim; {
		case e.kind == Granted && cl.parksWhile == wire.Waiting:
			cl.status = wire.Status{State: wire.Held, Place: cl.ticket.Place}
			p.end(c, nil)
		case e.kind == wire.Released || e.kind == wire.Cancelled || e.kind == wire.Evicted:
			cl.status = finished(e.kind)
			p.end(c, nil)
		default:
			c.enqueue(p)
		}
	}
}

// hangUp cuts the lease after the call itself has run, if that is still to come.
func (p *pool) hangUp(c *call) {
	if c.claim.timer != nil {
		p.end(c, context.Canceled)
	}
	c.claim.parksWhile = ""
	if !p.gate.draining.Load() {
		(&call{op: "cut", args: []any{c.claim.ticket.ID, c.claim.caller}}).enqueue(p)
	}
}

func (p *pool) end(c *call, err error) {
	if c.ended {
		return
	}
	c.ended, c.err = true, err
	if cl := c.claim; cl != nil && cl.timer != nil {
		cl.timer.Stop()
		p.gate.parked.Add(-1)
		id := cl.ticket.ID
		if p.parked[id] = slices.DeleteFunc(p.parked[id], func(other *call) bool { return other == c }); len(p.parked[id]) == 0 {
			delete(p.parked, id)
		}
	}
	if c.done != nil {
		close(c.done)
	}
}

func (p *pool) failAll(err error) {
	p.recheckAll()
	for _, c := range p.queue {
		p.end(c, err)
	}
	p.queue = nil
}

// recheckAll has each parked call look again, which registers it if Redis has lost it.
func (p *pool) recheckAll() {
	for id := range p.parked {
		p.recheck(id)
	}
}

func (p *pool) recheck(id string) {
	for _, c := range p.parked[id] {
		c.enqueue(p)
	}
}
