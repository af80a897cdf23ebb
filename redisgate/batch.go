package redisgate

import (
	"context"
	"slices"
	"time"
)

// maxBatch keeps an execution of the script to a few milliseconds.
const maxBatch = 96

// A call is one piece of work for the script. Until done is closed it belongs to its pool's goroutine.
type call struct {
	op     string
	args   []any
	poll   *poll // instead of args, for an acquire or a renew
	weight int   // how much more of a batch it takes than a plain call

	queued, ended bool

	done    chan struct{} // nil if nobody waits
	answer  string
	now     int64
	retired bool // the pool is no longer in use
	err     error
}

// do hands a call to its pool's goroutine and waits for the outcome.
func (g *Gate) do(ctx context.Context, name string, c *call) error {
	c.done = make(chan struct{})
	if err := g.send(name, c.op != "acquire" && c.op != "set", c.enqueue); err != nil {
		return err
	}
	select {
	case <-c.done:
		return c.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *call) enqueue(p *pool) {
	if !c.queued && !c.ended {
		c.queued = true
		p.queue = append(p.queue, c)
	}
}

func (c *call) appendArgs(args []any) []any {
	if c.poll != nil {
		return c.poll.appendArgs(append(args, c.op))
	}
	return append(append(args, c.op, len(c.args)), c.args...)
}

// takeBatch takes from the front of the queue as many calls as one execution should serve.
func (p *pool) takeBatch() (batch []*call) {
	for room := maxBatch; room > 0 && len(p.queue) > 0; p.queue = p.queue[1:] {
		c := p.queue[0]
		p.queue[0], c.queued = nil, false
		if c.ended {
			continue
		}
		if c.poll != nil && p.gate.draining.Load() {
			c.poll.parksWhile = ""
		}
		batch, room = append(batch, c), room-1-c.weight
	}
	return batch
}

// executeBatch executes the script once, and passes on what came of it.
func (p *pool) executeBatch() {
	g, batch := p.gate, p.takeBatch()
	hearsClient := len(p.parked) > 0 || slices.ContainsFunc(batch, func(c *call) bool { return c.poll != nil && !c.poll.hungUp })
	r, err := g.execute(p.target, execution{hearsClient: hearsClient, seen: p.seen(), stored: p.stored, batch: batch})
	if err != nil {
		p.share(r, err)
		// Calls that came meanwhile fail too, or they would wait for two timeouts.
		p.queue, p.sweepDue, p.activity = append(p.queue, batch...), false, busy
		p.readInbox()
		p.failAll(err)
		return
	}
	p.sweepDue, p.activity = r.activity == behind, r.activity
	if r.due > 0 {
		p.grantDue.Reset(r.due)
	}
	p.remember(r)
	p.share(r, nil)
	p.followReply(r)
	p.noteIfUnused()
	for _, e := range r.events {
		p.notifyParked(e, r.per)
		observe(g.cfg.Observer, p.name, e, r.now)
	}
	for i, c := range batch {
		switch refusal := g.cfg.refusal(r.answers[i]); {
		case c.ended:
		case c.poll != nil && refusal == nil:
			p.answerPoll(c, r.answers[i], r.per)
		default:
			c.answer, c.now, c.retired = r.answers[i], r.now, r.activity == retired
			p.end(c, refusal)
		}
	}
}

// share lets others know how an execution went.
func (p *pool) share(r reply, err error) {
	p.gate.mu.Lock()
	defer p.gate.mu.Unlock()
	if err == nil && p.shared.failure != nil {
		p.gate.changes.Add(1)
	}
	if p.shared.failure = err; err == nil {
		p.shared.per, p.shared.cap, p.shared.stored = r.per, r.cap, p.stored.any()
	}
	if r.changed {
		p.shared.changedAt = time.Now()
	}
	if r.changed || r.activity == busy {
		p.gate.journalled[p.name] = true
	}
}

// remember keeps what must outlast a loss of Redis's data, or a restart of this replica.
func (p *pool) remember(r reply) {
	g := p.gate
	if r.stored.stamp != "" {
		p.stored = r.stored
	}
	if err := g.state.noteReply(p.name, r); err != nil {
		g.cfg.Log.Error("stored settings will not outlast a restart", "error", err)
	}
	if !p.indexed {
		p.indexed = true
		g.addToIndex(g.ctx, p.name)
	}
}

// end gives a call its outcome. Only the first outcome counts.
func (p *pool) end(c *call, err error) {
	if c.ended {
		return
	}
	c.ended, c.err = true, err
	if c.poll != nil && c.poll.isParked() {
		p.unpark(c)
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
