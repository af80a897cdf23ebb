package redisgate

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"capsvc/wire"
)

// maxParked keeps a replica's memory and sockets bounded.
const maxParked = 50_000

// A Scope says whose tickets a call may touch.
type Scope bool

// With OwnTickets, a call is refused if its id belongs to another user than the ticket's.
const (
	AnyTicket  Scope = false
	OwnTickets Scope = true
)

func (s Scope) owner(t wire.Ticket) string {
	if s == OwnTickets {
		return t.User
	}
	return ""
}

// Acquire queues the ticket if it is new, restarts its lease, and parks until it is
// granted, finishes or has waited t.WaitMS. Repeating it keeps the ticket's place, and
// what the first call said of user, model and label.
//
// If ctx ends while it may park, the caller has hung up, and the lease is cut to the grace.
func (g *Gate) Acquire(ctx context.Context, t wire.Ticket, scope Scope) (wire.Status, error) {
	return g.claim(ctx, "acquire", wire.Waiting, t, scope)
}

// Renew restarts a holder's lease, and parks until the ticket finishes or has waited
// t.WaitMS. It adopts an unknown or waiting ticket, and then returns at once. Hanging up
// does what it does to Acquire.
func (g *Gate) Renew(ctx context.Context, t wire.Ticket, scope Scope) (wire.Status, error) {
	return g.claim(ctx, "renew", wire.Held, t, scope)
}

func (g *Gate) claim(ctx context.Context, op, parksWhile string, t wire.Ticket, scope Scope) (wire.Status, error) {
	t, err := g.cfg.cleanTicket(t)
	if err != nil {
		return wire.Status{}, err
	}
	if t.WaitMS > 0 && g.parked.Load() >= maxParked {
		return wire.Status{}, wire.Errorf(wire.Limit, "this replica has its limit of %d parked requests; try again, or add replicas", maxParked)
	}
	cl := &claim{ticket: t, owner: scope.owner(t), caller: g.name + strconv.FormatInt(g.requests.Add(1), 36)}
	if t.WaitMS > 0 {
		cl.parksWhile, cl.deadline = parksWhile, time.Now().Add(time.Duration(t.WaitMS)*time.Millisecond)
	}
	c := &call{op: op, claim: cl}
	if err := g.do(ctx, t.Pool, c); err != nil {
		if ctx.Err() != nil && t.WaitMS > 0 {
			_ = g.send(t.Pool, func(p *pool) { p.hangUp(c) })
		}
		return wire.Status{}, err
	}
	status := cl.status
	if status.State == wire.Held || status.State == wire.Waiting {
		status.LeaseMS = g.cfg.Lease.Milliseconds()
	}
	return status, nil
}

// Release frees a holder's slot or cancels a waiter, and leaves a marker, also for an
// unknown id. It takes effect even if ctx ends first.
func (g *Gate) Release(ctx context.Context, t wire.Ticket, scope Scope) (wire.Status, error) {
	t, err := g.cfg.cleanTicket(t)
	if err != nil {
		return wire.Status{}, err
	}
	c := &call{op: "release", args: []any{t.ID, scope.owner(t)}}
	if err := g.do(ctx, t.Pool, c); err != nil {
		return wire.Status{}, err
	}
	status, _ := parseStatus(c.answer)
	return status, nil
}

// Evict ends one ticket, or all of a user's in the pool, and returns how many it ended.
func (g *Gate) Evict(ctx context.Context, e wire.Eviction) (int, error) {
	var v validator
	name := v.pool("pool", e.Pool)
	id, user := v.text("id", e.ID, maxName), v.text("user", e.User, maxName)
	v.check((id == "") != (user == ""), "give either id, to evict one ticket, or user, to evict all of theirs")
	if err := v.err(); err != nil {
		return 0, err
	}
	if names, err := g.inUse(ctx, name); len(names) == 0 {
		return 0, err
	}
	op, whom := "evict_id", id
	if id == "" {
		op, whom = "evict_user", user
	}
	evicted := 0
	for more := true; more; {
		c := &call{op: op, args: []any{whom}}
		if err := g.do(ctx, name, c); err != nil {
			return evicted, err
		}
		answer := fields(c.answer)
		evicted += answer.int()
		more = answer.flag()
	}
	return evicted, nil
}

// Set stores settings for a pool, which win over every replica's Config, and returns
// the pool with empty lists. A patch with a fault in any field changes nothing.
func (g *Gate) Set(ctx context.Context, pool string, patch wire.Patch) (wire.Pool, error) {
	var v validator
	pool = v.pool("pool", pool)
	encoded, _ := json.Marshal(v.patch(patch)) // strings, numbers and booleans cannot fail
	if err := v.err(); err != nil {
		return wire.Pool{}, err
	}
	c := &call{op: "set", args: []any{encoded}}
	if err := g.do(ctx, pool, c); err != nil {
		return wire.Pool{}, err
	}
	return parseListing(pool, c.answer, c.now, 0), nil
}

// do hands a call to its pool's goroutine and waits for the outcome.
func (g *Gate) do(ctx context.Context, name string, c *call) error {
	c.done = make(chan struct{})
	if err := g.send(name, c.enqueue); err != nil {
		return err
	}
	select {
	case <-c.done:
		return c.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// A call is one request to the script. Until done is closed it belongs to its pool's goroutine.
type call struct {
	op     string
	args   []any
	claim  *claim // instead of args, for an acquire or a renew
	weight int    // how much more of a batch it takes than a plain call

	queued, ended bool

	done   chan struct{} // nil if nobody waits
	answer string
	now    int64
	err    error
}

// A claim is the part of an acquire or a renew that lasts while it is parked.
type claim struct {
	ticket        wire.Ticket
	owner, caller string
	parksWhile    string // the state in which it stays parked, until the deadline
	deadline      time.Time
	timer         *time.Timer // set once it has parked
	explained     bool        // whether the last run was asked for a waiter's position
	status        wire.Status
}

func (c *call) enqueue(p *pool) {
	if !c.queued && !c.ended {
		c.queued = true
		p.queue = append(p.queue, c)
	}
}

func (c *call) appendArgs(args []any, draining bool) []any {
	cl := c.claim
	if cl == nil {
		return append(append(args, c.op, len(c.args)), c.args...)
	}
	mode, place, t := "now", "", &cl.ticket
	if cl.timer != nil {
		mode = "again"
	} else if cl.parksWhile != "" && !draining {
		mode = "park"
	}
	cl.explained = mode != "park"
	if t.Place != 0 {
		place = fmt.Sprintf("%016d", t.Place)
	}
	return append(args, c.op, 9, t.ID, cl.caller, cl.owner, mode, place, t.UserCap, t.User, t.Model, t.Label)
}
