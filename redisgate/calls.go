package redisgate

import (
	"context"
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
// what the first call said of its user, model, label, priority and what it is within.
//
// If ctx ends while it may park, the caller has hung up, and the lease is cut to the grace.
func (g *Gate) Acquire(ctx context.Context, t wire.Ticket, scope Scope) (wire.Status, error) {
	return g.longPoll(ctx, "acquire", wire.Waiting, t, scope)
}

// Renew restarts a holder's lease, and parks until the ticket finishes or has waited
// t.WaitMS. It adopts an unknown or waiting ticket, whatever the limits, and then returns at once. Hanging up
// does what it does to Acquire.
func (g *Gate) Renew(ctx context.Context, t wire.Ticket, scope Scope) (wire.Status, error) {
	return g.longPoll(ctx, "renew", wire.Held, t, scope)
}

func (g *Gate) longPoll(ctx context.Context, op, parksWhile string, t wire.Ticket, scope Scope) (wire.Status, error) {
	t, err := g.cfg.cleanTicket(t)
	if err != nil {
		return wire.Status{}, err
	}
	// With no room to park, the call still restarts its lease, and is answered at once.
	crowded := t.WaitMS > 0 && g.parked.Load() >= maxParked
	if crowded {
		t.WaitMS = 0
	}
	pl := &poll{ticket: t, owner: scope.owner(t), caller: g.name + strconv.FormatInt(g.polls.Add(1), 36)}
	if t.WaitMS > 0 {
		pl.parksWhile, pl.deadline = parksWhile, time.Now().Add(time.Duration(t.WaitMS)*time.Millisecond)
	}
	c := &call{op: op, poll: pl}
	if err := g.do(ctx, t.Pool, c); err != nil {
		if ctx.Err() != nil && t.WaitMS > 0 {
			_ = g.send(t.Pool, pastLimit, func(p *pool) { p.hangUp(c) })
		}
		return wire.Status{}, err
	}
	status := pl.status
	if crowded && status.State == wire.Waiting {
		return wire.Status{}, wire.Errorf(wire.Limit, "this replica has its limit of %d parked requests; try again, or add replicas", maxParked)
	}
	if status.State == wire.Held || status.State == wire.Waiting {
		status.LeaseMS = g.cfg.Lease.Milliseconds()
	} else if status.Reason == wire.Cancelled && pl.isParked() {
		status.Place = pl.ticket.Place // This may be the ticket's only answer, and a retry needs it.
	}
	return status, nil
}

// longestRetryAfter is as long as a quota is believed to be spent for.
const longestRetryAfter = 31 * 24 * time.Hour

// Release frees a holder's slot or cancels a waiter, and leaves a marker, also for an
// unknown id. A report that comes with it counts once, however often it is repeated.
// It takes effect even if ctx ends first.
func (g *Gate) Release(ctx context.Context, r wire.Release, scope Scope) (status wire.Status, err error) {
	if r.Ticket, err = g.cfg.cleanTicket(r.Ticket); err != nil {
		return wire.Status{}, err
	}
	c := releaseCall(r, scope)
	if err := g.do(ctx, r.Pool, c); err != nil {
		return wire.Status{}, err
	}
	answer, err := parseTicketAnswer(c.answer, r.Model)
	return answer.Status, err
}

func releaseCall(r wire.Release, scope Scope) *call {
	var retryMS any = ""
	if r.Throttled {
		// It comes from the provider, and nonsense there is no reason to keep the slot.
		if retryMS = r.RetryAfterMS; r.RetryAfterMS < 0 || r.RetryAfterMS > longestRetryAfter.Milliseconds() {
			retryMS = 0
		}
	}
	return &call{op: "release", args: []any{r.ID, scope.owner(r.Ticket), r.Model, retryMS}}
}
