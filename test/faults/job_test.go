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

// A job takes one ticket through its life as the plugin does, and keeps the ledger.
type job struct {
	deployment *deployment
	ledger     *ledger
	ticket     wire.Ticket
	lease      time.Duration
	// replica counts up at each failure, as if a load balancer chose another.
	replica  atomic.Int64
	finished atomic.Bool
}

func (d *deployment) newJob(l *ledger, replica int, ticket wire.Ticket) *job {
	ticket.Pool = l.pool
	j := &job{deployment: d, ledger: l, ticket: ticket}
	j.replica.Store(int64(replica))
	return j
}

// acquire reports whether the ticket was granted before the test ended. Its first call
// does not park, so that it learns its place.
func (j *job) acquire() bool {
	for j.deployment.t.Context().Err() == nil {
		status, answered := j.ask("acquire", j.parkingTicket())
		if !answered {
			continue
		}
		j.ticket.Place, j.lease = status.Place, time.Duration(status.LeaseMS)*time.Millisecond
		switch status.State {
		case wire.Waiting:
			j.ledger.waits(j.ticket)
		case wire.Held:
			j.ledger.holds(j.ticket)
			return true
		default:
			j.deployment.t.Errorf("waiter %s was told %+v", j.ticket.ID, status)
			return false
		}
	}
	return false
}

// renewUntilReleased has a renew parked at all times.
func (j *job) renewUntilReleased() {
	for !j.finished.Load() && j.deployment.t.Context().Err() == nil {
		if status, answered := j.ask("renew", j.parkingTicket()); answered && status.State != wire.Held && !j.finished.Load() {
			j.deployment.t.Errorf("holder %s was told %+v", j.ticket.ID, status)
			return
		}
	}
}

func (j *job) release() {
	j.finished.Store(true)
	j.ledger.leaves(j.ticket)
	for answered := false; !answered && j.deployment.t.Context().Err() == nil; {
		_, answered = j.ask("release", wire.Ticket{Pool: j.ticket.Pool, ID: j.ticket.ID})
	}
}

func (j *job) parkingTicket() wire.Ticket {
	ticket := j.ticket
	ticket.WaitMS = (j.lease / 3).Milliseconds()
	return ticket
}

// ask makes one call. In an outage it returns only when it is time for the next.
func (j *job) ask(op string, ticket wire.Ticket) (status wire.Status, answered bool) {
	d, at := j.deployment, j.replica.Load()
	ctx, cancel := context.WithTimeout(d.t.Context(), time.Duration(ticket.WaitMS)*time.Millisecond+answerSlack)
	defer cancel()
	code, body := d.call(ctx, d.replicas[int(at)%len(d.replicas)], http.MethodPost, "/v1/"+op, ticket)
	switch code {
	case http.StatusOK, http.StatusAccepted, http.StatusGone:
		if json.Unmarshal(body, &status) == nil {
			return status, true
		}
		fallthrough
	default:
		d.t.Errorf("%s of %s got %d %s", op, ticket.ID, code, body)
	case 0, http.StatusServiceUnavailable:
	}
	j.replica.CompareAndSwap(at, at+1)
	select {
	case <-time.After(retryAfter):
	case <-d.t.Context().Done():
	}
	return status, false
}
