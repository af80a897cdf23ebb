package redisgate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"capsvc/wire"
)

// A poll is an acquire or a renew: a call that may be parked until its ticket changes.
type poll struct {
	ticket wire.Ticket
	owner  string // the only user whose ticket it may touch, or empty
	caller string // tells it from every other call, on any replica
	// It stays parked while its ticket is in the state parksWhile, until the deadline.
	parksWhile string
	deadline   time.Time
	timer      *time.Timer // set once it has parked
	hungUp     bool
	status     wire.Status
}

func (pl *poll) isParked() bool { return pl.timer != nil }

// appendArgs adds the arguments of register in lua/ticket_calls.lua, which also explains the modes.
func (pl *poll) appendArgs(args []any) []any {
	mode, place, t := "answer", "", &pl.ticket
	if pl.isParked() {
		mode = "recheck"
	} else if pl.parksWhile != "" {
		mode = "park"
	}
	if t.Place != 0 {
		place = fmt.Sprintf("%016d", t.Place)
	}
	return append(args, 12, t.ID, pl.caller, pl.owner, mode, place, t.UserCap, t.User, t.Model, t.Label, t.Priority, t.Within, t.Proxy)
}

// answerPoll ends a poll with the script's answer, or leaves it parked.
func (p *pool) answerPoll(c *call, text, per string) {
	pl := c.poll
	answer, err := parseTicketAnswer(text, pl.ticket.Model)
	if err != nil {
		p.end(c, err)
		return
	}
	pl.status, pl.ticket.Place = answer.Status, cmp.Or(answer.Place, pl.ticket.Place)
	if answer.State == wire.Held || answer.State == wire.Waiting {
		pl.status.Per = per
	}
	left := time.Until(pl.deadline)
	if p.gate.draining.Load() {
		left = 0
	}
	// A waiter must be told its position, so one that has none parks, if only for an instant.
	if answer.State != pl.parksWhile || answer.adopted || left <= 0 && !answer.unexplained {
		p.end(c, nil)
	} else if !pl.isParked() {
		p.parked[pl.ticket.ID] = append(p.parked[pl.ticket.ID], c)
		p.gate.parked.Add(1)
		pl.timer = time.AfterFunc(left, func() { _ = p.gate.send(p.name, pastLimit, c.enqueue) })
	}
}

func (p *pool) unpark(c *call) {
	c.poll.timer.Stop()
	p.gate.parked.Add(-1)
	id := c.poll.ticket.ID
	if p.parked[id] = slices.DeleteFunc(p.parked[id], func(other *call) bool { return other == c }); len(p.parked[id]) == 0 {
		delete(p.parked, id)
	}
}

// notifyParked passes one of this replica's own events to the calls parked on that ticket.
func (p *pool) notifyParked(e event, per string) {
	for _, c := range slices.Clone(p.parked[e.id]) {
		switch pl := c.poll; {
		case e.kind == Granted && pl.parksWhile == wire.Waiting:
			pl.status = wire.Status{State: wire.Held, Place: pl.ticket.Place, Per: per}
			p.end(c, nil)
		case e.kind == wire.Released || e.kind == wire.Cancelled || e.kind == wire.Evicted:
			pl.status = finished(e.kind)
			p.end(c, nil)
		default:
			c.enqueue(p)
		}
	}
}

// hangUp cuts the lease of a poll's ticket, because its caller has gone.
//
// The caller may go while the poll is still queued. Dropping it would leave the previous
// call as the ticket's latest, and the cut would miss. So the poll still goes to the
// script, though it no longer parks, and the cut is queued behind it.
func (p *pool) hangUp(c *call) {
	if c.poll.isParked() {
		p.end(c, context.Canceled)
	}
	c.poll.parksWhile, c.poll.hungUp = "", true
	if !p.gate.draining.Load() {
		(&call{op: "cut", args: []any{c.poll.ticket.ID, c.poll.caller}}).enqueue(p)
	}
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
