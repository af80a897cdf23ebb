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
	retryEvery = time.Second
	// reparkEvery is for a service that answers without parking.
	reparkEvery = 50 * time.Millisecond
)

// answerLimit is how long the service may take, beyond the time that a call asked to park.
const answerLimit = 5 * time.Second

// A keeper is the goroutine that makes one Slot's acquires and renews.
type keeper struct {
	slot    *Slot
	options HoldOptions

	holding      bool
	nextCallAt   time.Time
	failingSince time.Time // zero while calls are answered
}

func newKeeper(slot *Slot, options HoldOptions) *keeper {
	return &keeper{slot: slot, options: options}
}

// wait acquires until the ticket is granted or finished, and says whether it was granted.
func (k *keeper) wait() bool {
	// The first call does not park, so that a waiter learns its position at once.
	for park := time.Duration(0); sleepUntil(k.slot.ctx, k.nextCallAt); {
		status, err := k.call(k.slot.client.Acquire, park)
		if errors.Is(err, ErrLimit) {
			k.failingSince = time.Time{}
		}
		switch limit := k.options.MaxOutage; {
		case Refused(err):
			k.slot.cancel(err)
		case limit > 0 && k.failingFor() > limit:
			k.slot.cancel(fmt.Errorf("%w after %s: %w", ErrOutage, limit, err))
		case status.State == wire.Held:
			k.holding, k.nextCallAt = true, time.Time{}
		}
		k.observe(err)
		if k.holding {
			return true
		}
		if err == nil {
			park = min(k.slot.lease()/3, cmp.Or(k.options.PositionEvery, k.slot.lease()))
		}
	}
	return false
}

// keep renews until the ticket is finished.
func (k *keeper) keep() {
	for k.holding = true; sleepUntil(k.slot.ctx, k.nextCallAt); {
		_, err := k.call(k.slot.client.Renew, k.slot.lease()/3)
		k.observe(err)
	}
}

// call makes one acquire or renew, and records its outcome.
func (k *keeper) call(route func(context.Context, wire.Ticket) (wire.Status, error), park time.Duration) (wire.Status, error) {
	ctx, cancel := context.WithTimeout(k.slot.calls, park+answerLimit)
	defer cancel()
	ticket, sentAt := k.slot.Ticket(), time.Now()
	ticket.WaitMS = park.Milliseconds()
	status, err := route(ctx, ticket)
	switch {
	case err != nil:
		k.nextCallAt, k.failingSince = sentAt.Add(retryEvery), cmp.Or(k.failingSince, time.Now())
	case status.State == wire.Released || status.State == wire.Ended:
		k.slot.end(status.Reason)
	default:
		k.nextCallAt, k.failingSince = sentAt.Add(reparkEvery), time.Time{}
		k.slot.setStatus(status)
	}
	return status, err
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

// sleepUntil says whether ctx is still live at that time.
func sleepUntil(ctx context.Context, when time.Time) bool {
	if pause := time.Until(when); pause > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
	return ctx.Err() == nil
}
