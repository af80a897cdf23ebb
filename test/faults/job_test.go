package faults

import (
	"context"
	"regexp"

	"capsvc/client"
	"capsvc/wire"
)

// A machine has a link of its own to capsvc, which also acts as a TCP load balancer: each
// new connection goes to the next replica.
type machine struct {
	link   *proxy
	client *client.Client
}

// neverDue matches the answers that no fault should bring on a job. Its client would only retry most of them.
var neverDue = regexp.MustCompile(`^HTTP/1\.1 (40\d|429|500) `)

func (d *deployment) newMachine(firstReplica int) *machine {
	link := startProxy(d.t, d.addresses()...)
	link.locked(func() { link.nextTarget = firstReplica })
	link.rewriteBy(func(data []byte) []byte {
		if neverDue.Match(data) {
			d.t.Errorf("a job was answered %s", data)
		}
		return data
	})
	c, err := client.New("http://"+link.addr, d.token)
	must(d.t, err)
	return &machine{link: link, client: c}
}

// A job holds one slot through capsvc's own client, and enters in the ledger what that is told.
type job struct {
	*machine
	ledger *ledger
	ticket wire.Ticket
	slot   *client.Slot
}

func (m *machine) newJob(l *ledger, ticket wire.Ticket) *job {
	ticket.Pool = l.pool
	return &job{machine: m, ledger: l, ticket: ticket}
}

// acquire reports whether the slot was granted before the test ended.
func (j *job) acquire() bool {
	t := j.ledger.t
	var err error
	j.slot, err = j.client.Hold(t.Context(), j.ticket, client.HoldOptions{Observe: func(p client.Progress) {
		if p.Status.State == wire.Waiting {
			waiting := j.ticket
			waiting.Place = p.Status.Place
			j.ledger.waits(waiting)
		}
	}})
	if err == nil {
		j.ledger.holds(j.slot.Ticket())
	} else if t.Context().Err() == nil {
		t.Errorf("waiter %s failed: %v", j.ticket.ID, err)
	}
	return err == nil
}

func (j *job) isHolder() bool {
	e, _ := j.ledger.lookUp(j.ticket.ID)
	return e.held
}

// release returns before capsvc has been called.
func (j *job) release() {
	if cause := context.Cause(j.slot.Context()); cause != nil && j.ledger.t.Context().Err() == nil {
		j.ledger.t.Errorf("holder %s was stopped: %v", j.ticket.ID, cause)
	}
	j.ledger.leaves(j.ticket)
	j.slot.Release()
}
