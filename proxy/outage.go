package proxy

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"capsvc/client"
	"capsvc/wire"
)

// awayAfter is how long the service fails, or is silent, before requests go on without it.
const awayAfter = 2 * time.Second

// An outage lets some of a personal proxy's requests go on while the service is away, by the
// plugin's rule: a main agent's always, and others while fewer are running than when it began.
// An unknown agent may be a main one, so one of its requests may run in any case.
type outage struct {
	mu      sync.Mutex
	waiters []*waiter // in order of arrival
	running int
	// since is when the service was last known to answer. It is zero unless it has failed since.
	since     time.Time
	allowance int
}

type waiter struct {
	role role
	// heard is set once any call for it has had an outcome, and cutOff while the latest has failed.
	heard, cutOff bool
	stopWaiting   context.CancelFunc
}

// holdOrGoOn is Hold, except that the slot may be one that the service has yet to adopt.
func (o *outage) holdOrGoOn(ctx context.Context, c *client.Client, ticket wire.Ticket, from role, options client.HoldOptions) (*client.Slot, error) {
	waiting, stopWaiting := context.WithCancel(ctx)
	w, arrived := &waiter{role: from, stopWaiting: stopWaiting}, time.Now()
	o.update(func() { o.waiters = append(o.waiters, w) })
	silence := time.AfterFunc(awayAfter, func() {
		o.update(func() {
			if !w.heard {
				o.noteFailure(w, arrived)
			}
		})
	})
	defer silence.Stop()
	observe := options.Observe
	options.Observe = func(progress client.Progress) {
		observe(progress)
		o.update(func() { o.note(w, progress) })
	}

	slot, err := c.Hold(waiting, ticket, options)
	wentOn := true
	o.update(func() {
		if i := slices.Index(o.waiters, w); i >= 0 {
			o.waiters, wentOn = slices.Delete(o.waiters, i, i+1), false
			if err == nil {
				o.running++
			}
		}
	})
	if wentOn { // The first ticket has been given up, even if its grant came in the same moment.
		slot, err = c.Adopt(ctx, ticket, options), nil
	}
	if err == nil {
		context.AfterFunc(slot.Context(), func() { o.update(func() { o.running-- }) })
	}
	return slot, err
}

func (o *outage) note(w *waiter, progress client.Progress) {
	w.heard, w.cutOff = true, false
	if err := progress.Err; err == nil || client.Refused(err) || errors.Is(err, client.ErrLimit) {
		o.since = time.Time{}
	} else {
		o.noteFailure(w, time.Now().Add(-progress.FailingFor))
	}
}

func (o *outage) noteFailure(w *waiter, since time.Time) {
	if w.cutOff = true; o.since.IsZero() {
		o.since, o.allowance = since, o.running
		time.AfterFunc(awayAfter-time.Since(since), func() { o.update(func() {}) })
	}
}

// update makes a change, and then lets go on whoever may.
func (o *outage) update(change func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if change(); o.since.IsZero() || time.Since(o.since) < awayAfter {
		return
	}
	o.waiters = slices.DeleteFunc(o.waiters, func(w *waiter) bool {
		goesOn := w.cutOff && (w.role == mainAgent || o.running < o.allowance || w.role == unknownAgent && o.running == 0)
		if goesOn {
			o.running++
			w.stopWaiting()
		}
		return goesOn
	})
}
