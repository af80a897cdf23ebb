package faults

import (
	"context"
	"encoding/json"
	"net/http"
	"sync/atomic"
	"time"

	"capsvc/wire"
)

const (
	retryAfter  = time.Second
	answerSlack = 5 * time.Second
)

// A client takes one ticket through its life as the plugin does, and keeps the ledger.
type client struct {
	team   *team
	ledger *ledger
	ticket wire.Ticket
	lease  time.Duration
	// replica counts up at each failure, as if a load balancer chose another.
	replica  atomic.Int64
	finished atomic.Bool
}

func (tm *team) newClient(l *ledger, replica int, ticket wire.Ticket) *client {
	ticket.Pool = l.pool
	c := &client{team: tm, ledger: l, ticket: ticket}
	c.replica.Store(int64(replica))
	return c
}

// acquire reports whether the ticket was granted before the test ended. Its first call
// does not park, so that it learns its place.
func (c *client) acquire() bool {
	for c.team.t.Context().Err() == nil {
		status, answered := c.ask("acquire", c.parking())
		if !answered {
			continue
		}
		c.ticket.Place, c.lease = status.Place, time.Duration(status.LeaseMS)*time.Millisecond
		switch status.State {
		case wire.Waiting:
			c.ledger.waits(c.ticket)
		case wire.Held:
			c.ledger.holds(c.ticket)
			return true
		default:
			c.team.t.Errorf("waiter %s was told %+v", c.ticket.ID, status)
			return false
		}
	}
	return false
}

// keep has a renew parked until the ticket is released.
func (c *client) keep() {
	for !c.finished.Load() && c.team.t.Context().Err() == nil {
		if status, answered := c.ask("renew", c.parking()); answered && status.State != wire.Held && !c.finished.Load() {
			c.team.t.Errorf("holder %s was told %+v", c.ticket.ID, status)
			return
		}
	}
}

func (c *client) release() {
	c.finished.Store(true)
	c.ledger.leaves(c.ticket)
	for answered := false; !answered && c.team.t.Context().Err() == nil; {
		_, answered = c.ask("release", wire.Ticket{Pool: c.ticket.Pool, ID: c.ticket.ID})
	}
}

func (c *client) parking() wire.Ticket {
	ticket := c.ticket
	ticket.WaitMS = (c.lease / 3).Milliseconds()
	return ticket
}

// ask makes one call. In an outage it returns only when it is time for the next.
func (c *client) ask(op string, ticket wire.Ticket) (status wire.Status, answered bool) {
	tm, at := c.team, c.replica.Load()
	ctx, cancel := context.WithTimeout(tm.t.Context(), time.Duration(ticket.WaitMS)*time.Millisecond+answerSlack)
	defer cancel()
	code, body := tm.request(ctx, tm.replicas[int(at)%len(tm.replicas)], http.MethodPost, "/v1/"+op, ticket)
	switch code {
	case http.StatusOK, http.StatusAccepted, http.StatusGone:
		if json.Unmarshal(body, &status) == nil {
			return status, true
		}
		fallthrough
	default:
		tm.t.Errorf("%s of %s got %d %s", op, ticket.ID, code, body)
	case 0, http.StatusServiceUnavailable:
	}
	c.replica.CompareAndSwap(at, at+1)
	select {
	case <-time.After(retryAfter):
	case <-tm.t.Context().Done():
	}
	return status, false
}
