package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"capsvc/wire"
)

// The pauses count from the start of the last call. So a parked call that breaks is sent
// again at once, inside the grace, and one that fails at once cannot spin.
const (
	waiterRetry = time.Second
	holderRetry = 250 * time.Millisecond
	// reparkEvery is for a service that answers without parking.
	reparkEvery = 250 * time.Millisecond
)

// Two calls are spared where waits and work are very short.
const (
	// shortWait is how long a ticket's first call parks while the client's waits have been
	// shorter than that. Otherwise it does not park, because only its answer gives the ticket
	// its place and its position, which a long wait needs from the start.
	shortWait = 500 * time.Millisecond
	// firstRenew is how long after the grant the renews begin.
	firstRenew = time.Millisecond
)

// answerLimit is how long the service may take, beyond the time that a call asked to park.
const answerLimit = 5 * time.Second

// A keeper makes one Slot's acquires, and then its renews, one after another.
type keeper struct {
	slot    *Slot
	options HoldOptions

	holding bool
	// mayPark is set after an answer. A parked call is silent while all is well, so the
	// first call parks briefly at most, and one after a failure does not.
	mayPark      bool
	nextCallAt   time.Time
	failingSince time.Time // zero while calls are answered
}

func newKeeper(slot *Slot, options HoldOptions) *keeper {
	return &keeper{slot: slot, options: options}
}

// wait acquires until the ticket is granted or finished, and says whether it was granted.
func (k *keeper) wait() bool {
	for began := time.Now(); !k.holding && sleepUntil(k.slot.ctx, k.nextCallAt); {
		sentAt := readClocks()
		status, err := k.acquire()
		k.noteWait(time.Since(began), status)
		k.record(status, err, sentAt.monotonic, waiterRetry)
		switch {
		case Refused(err):
			k.slot.cancel(err)
		case errors.Is(err, ErrLimit):
			k.failingSince = time.Time{}
		case k.options.MaxOutage > 0 && k.failingFor() >= k.options.MaxOutage:
			k.slot.cancel(fmt.Errorf("%w after %s: %w", ErrOutage, k.options.MaxOutage, err))
		case status.State == wire.Held && sentAt.elapsed() > k.slot.lease()*2/3:
			// The process was suspended, and the grant lay unread in its socket. The slot may
			// be another's by now, or will be before a renew can arrive. So ask again.
			k.mayPark, k.nextCallAt = false, time.Time{}
			continue
		case status.State == wire.Held:
			k.holding, k.nextCallAt = true, time.Now().Add(firstRenew)
		}
		k.observe(err)
	}
	return k.holding
}

func (k *keeper) acquire() (wire.Status, error) {
	if k.mayPark {
		defer context.AfterFunc(k.slot.ctx, k.slot.hangUp)()
		return k.park(k.slot.client.Acquire, min(k.slot.lease()/3, cmp.Or(k.options.PositionEvery, k.slot.lease())))
	}
	var wait time.Duration
	if k.failingSince.IsZero() && k.slot.client.waitsAreShort.Load() {
		wait = shortWait
	}
	// If the ticket is given up meanwhile, its release has this call answered, with its place.
	parksUntil := time.Now().Add(wait)
	defer context.AfterFunc(k.slot.ctx, func() { time.AfterFunc(time.Until(parksUntil), k.slot.hangUp) })()
	ctx, cancel := context.WithTimeout(k.slot.calls, wait+min(answerLimit, cmp.Or(k.options.MaxOutage, answerLimit)))
	defer cancel()
	ticket := k.slot.Ticket()
	ticket.WaitMS = wait.Milliseconds()
	return k.slot.client.Acquire(ctx, ticket)
}

// noteWait learns from an acquire's outcome, before that is recorded, how long waits are just now.
// A grant on the first call says nothing new.
func (k *keeper) noteWait(waited time.Duration, status wire.Status) {
	if waited >= shortWait || status.State == wire.Held && k.slot.Status().State == wire.Waiting {
		k.slot.client.waitsAreShort.Store(waited < shortWait)
	}
}

// keep renews until the ticket is finished.
func (k *keeper) keep() {
	for k.holding = true; sleepUntil(k.slot.ctx, k.nextCallAt); {
		sentAt := time.Now()
		status, err := k.renew()
		k.record(status, err, sentAt, holderRetry)
		k.observe(err)
	}
}

func (k *keeper) renew() (wire.Status, error) {
	if k.mayPark {
		return k.park(k.slot.client.Renew, k.slot.lease()/3)
	}
	return k.slot.client.renewUrgently(k.slot.ctx, k.slot.Ticket())
}

// park makes a call that the service may keep open for wait. The lease was last restarted
// up to a third of it before this call, which may take another third. So giving up on a
// silent call after a sixth more leaves a sixth in which to try again.
func (k *keeper) park(call func(context.Context, wire.Ticket) (wire.Status, error), wait time.Duration) (wire.Status, error) {
	ctx, cancel := context.WithTimeout(k.slot.calls, wait+min(answerLimit, k.slot.lease()/6))
	defer cancel()
	ticket := k.slot.Ticket()
	ticket.WaitMS = wait.Milliseconds()
	return call(ctx, ticket)
}

// record takes in the outcome of a call, and plans the next.
func (k *keeper) record(status wire.Status, err error, sentAt time.Time, retry time.Duration) {
	parked := k.mayPark
	k.mayPark = err == nil
	switch {
	case err != nil && parked: // All was well until it failed.
		k.nextCallAt, k.failingSince = sentAt.Add(retry), time.Now()
	case err != nil:
		k.nextCallAt, k.failingSince = sentAt.Add(retry), cmp.Or(k.failingSince, sentAt)
	case status.State == wire.Released || status.State == wire.Ended:
		k.slot.end(status)
	default:
		k.slot.setStatus(status)
		k.nextCallAt, k.failingSince = time.Time{}, time.Time{}
		if parked {
			k.nextCallAt = sentAt.Add(min(reparkEvery, k.slot.lease()/3))
		}
	}
}

func (k *keeper) failingFor() time.Duration {
	if k.failingSince.IsZero() {
		return 0
	}
	return time.Since(k.failingSince)
}

func (k *keeper) observe(err error) {
	if k.options.Observe != nil && k.slot.ctx.Err() == nil {
		k.options.Observe(Progress{Status: k.slot.Status(), Holding: k.holding, Err: err, FailingFor: k.failingFor()})
	}
}
