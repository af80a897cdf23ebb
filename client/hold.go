package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"capsvc/wire"
)

// HoldOptions say how to wait, and whom to inform. The zero value waits in silence for
// as long as the context allows.
type HoldOptions struct {
	// MaxOutage is how long a waiter bears an outage before it fails with ErrOutage.
	// With 0 it never gives up. A holder never does. An outage begins when a parked call
	// fails, or when another call is sent that will fail.
	MaxOutage time.Duration
	// PositionEvery is how often a waiter learns its position, if a third of the lease is
	// too rare. A grant always arrives at once.
	PositionEvery time.Duration
	// Observe is given the outcome of each call while the ticket waits or holds. It is not
	// called concurrently, and must not block.
	Observe func(Progress)
}

// Progress is where a ticket stands after a call.
type Progress struct {
	// Status is the service's latest answer, and is zero until there is one.
	Status wire.Status
	// Holding says whether the work has been allowed to start.
	Holding bool
	// Err is why this call failed, or nil.
	Err error
	// FailingFor is how long calls have been failing. A waiter's ErrLimit does not count.
	FailingFor time.Duration
}

// ErrOutage means that the service was away for longer than HoldOptions.MaxOutage.
var ErrOutage = errors.New("gave up")

// A WaitError is why Hold got no slot.
type WaitError struct {
	// Err is the context's cause, a refusal, an EndedError or ErrOutage.
	Err error
	// Place puts a later ticket where this one stood. It is 0 if the service had not given one.
	Place int64
}

func (e *WaitError) Error() string { return e.Err.Error() }
func (e *WaitError) Unwrap() error { return e.Err }

// An EndedError means that somebody else finished the ticket, so its work must stop.
type EndedError struct {
	Pool string
	// Reason is wire.Evicted, wire.Released or wire.Cancelled.
	Reason string
}

func (e *EndedError) Error() string {
	return fmt.Sprintf("the ticket has ended (%s from pool %s)", e.Reason, e.Pool)
}

// Hold waits for a slot, and keeps it until it is released or ctx ends. With a slot free it
// takes one round trip. A ticket with no ID is given a fresh one.
//
// On failure the error is a *WaitError, and the ticket is already being taken out of the
// queue. A grant that races with the end of ctx is handed back. Hold may outlast ctx by a round
// trip, and half a second at most, to learn the ticket's place.
func (c *Client) Hold(ctx context.Context, ticket wire.Ticket, options HoldOptions) (*Slot, error) {
	if ctx.Err() != nil {
		return nil, &WaitError{Err: context.Cause(ctx), Place: ticket.Place}
	}
	slot := c.newSlot(ctx, ticket)
	if k := newKeeper(slot, options); k.wait() {
		go k.keep()
	}
	if slot.ctx.Err() != nil {
		slot.Release()
		return nil, &WaitError{Err: context.Cause(slot.ctx), Place: slot.Ticket().Place}
	}
	return slot, nil
}

// Adopt has work counted that is running already, such as work begun in an outage. It returns
// at once, and the service counts the ticket even above the cap. The rest is as for Hold.
func (c *Client) Adopt(ctx context.Context, ticket wire.Ticket, options HoldOptions) *Slot {
	slot := c.newSlot(ctx, ticket)
	go newKeeper(slot, options).keep()
	return slot
}
