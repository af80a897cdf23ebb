package runner

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"capsvc/client"
	"capsvc/wire"
)

const (
	placePoll   = 2 * time.Second // how often a waiter learns its position
	answerSlack = 5 * time.Second // how late an answer may be
	retryEvery  = time.Second
	// askEvery keeps a service that answers without parking from being called in a tight loop.
	askEvery     = 50 * time.Millisecond
	quietOutage  = 5 * time.Second // a shorter outage is not worth a notice
	maxOutage    = 5 * time.Minute // a waiter gives up after this
	releaseLimit = 2 * time.Second
)

var errEnded = errors.New("the ticket has ended")

// A claim takes one ticket through acquire, keep and release. Only release may
// run beside one of the others.
type claim struct {
	client *client.Client
	ticket wire.Ticket
	notify func(format string, args ...any)

	lease time.Duration // 0 until the service has answered
	next  time.Time     // the earliest time of the next request
	// downSince is when requests began to fail, or zero.
	downSince time.Time
	lastSaid  string
	// open is set while the service may know the ticket.
	open atomic.Bool
}

// newClaim gives the ticket an id that is short enough to read off a table.
func (j Job) newClaim() *claim {
	j.Ticket.ID = rand.Text()[:16]
	return &claim{client: j.Client, ticket: j.Ticket, notify: j.notify}
}

// acquire returns nil only once the service has said that the ticket is held.
func (c *claim) acquire(ctx context.Context) error {
	// The first call does not park, so that a waiter is told its place at once.
	for wait := time.Duration(0); ; wait = min(placePoll, c.lease/3) {
		status, err := c.ask(ctx, c.client.Acquire, wait)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case client.Refused(err):
			return err
		case errors.Is(err, client.ErrLimit):
			c.downSince = time.Time{}
			c.say("waiting: " + err.Error())
		case err != nil && time.Since(c.downSince) > maxOutage:
			return fmt.Errorf("gave up after %s: %w", maxOutage, err)
		case err != nil:
			// A service that has never answered is more likely misnamed than restarting.
			if c.lease == 0 || time.Since(c.downSince) > quietOutage {
				c.say("waiting: " + err.Error())
			}
		case status.State == wire.Waiting:
			c.say(c.describe(status))
		case status.State == wire.Held:
			if c.lastSaid != "" {
				c.say("got a slot in " + c.ticket.Pool)
			}
			c.next = time.Time{}
			return nil
		default:
			return c.ended(status)
		}
	}
}

func (c *claim) describe(s wire.Status) string {
	text := fmt.Sprintf("waiting for a slot in %s at position %d: %s", c.ticket.Pool, s.Position, wire.Explain(s.Reason))
	if s.Reason == wire.Paused || s.Reason == wire.Recovering {
		return text
	}
	return fmt.Sprintf("%s (%d of %d held)", text, s.Held, s.Cap)
}

// keep renews until the ticket or the context ends, and returns why.
func (c *claim) keep(ctx context.Context) error {
	for told := false; ; {
		status, err := c.ask(ctx, c.client.Renew, c.lease/3)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case status.State == wire.Ended || status.State == wire.Released:
			return c.ended(status)
		case err != nil && !told && time.Since(c.downSince) > quietOutage:
			c.notify("the command carries on, but its slot cannot be renewed: %v", err)
			told = true
		case err == nil && told:
			c.notify("the command is counted again")
			told = false
		}
	}
}

func (c *claim) ended(status wire.Status) error {
	c.open.Store(false)
	return fmt.Errorf("%w (%s from pool %s)", errEnded, status.Reason, c.ticket.Pool)
}

// ask makes one call that may park for wait, when its turn has come.
func (c *claim) ask(ctx context.Context, call func(context.Context, wire.Ticket) (wire.Status, error), wait time.Duration) (wire.Status, error) {
	sleep(ctx, time.Until(c.next))
	ctx, cancel := context.WithTimeout(ctx, wait+answerSlack)
	defer cancel()
	ticket, began := c.ticket, time.Now()
	ticket.WaitMS = wait.Milliseconds()
	c.open.Store(true)
	status, err := call(ctx, ticket)
	if err != nil {
		// Counting from the start retries a broken parked request at once, inside its grace.
		c.next = began.Add(retryEvery)
		if c.downSince.IsZero() {
			c.downSince = time.Now()
		}
		return status, err
	}
	c.next, c.downSince = began.Add(askEvery), time.Time{}
	c.ticket.Place, c.lease = status.Place, time.Duration(status.LeaseMS)*time.Millisecond
	return status, nil
}

// release gives the ticket up, if there is one. Should that fail, its lease frees the slot.
func (c *claim) release(ctx context.Context) {
	if !c.open.Swap(false) {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseLimit)
	defer cancel()
	for range 3 {
		if _, err := c.client.Release(ctx, c.ticket.Pool, c.ticket.ID); err == nil || client.Refused(err) {
			return
		}
		sleep(ctx, askEvery)
	}
}

// say tells the user something, unless it is what they were told last.
func (c *claim) say(text string) {
	if text != c.lastSaid {
		c.lastSaid = text
		c.notify("%s", text)
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
