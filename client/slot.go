package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"sync"
	"time"

	"capsvc/wire"
)

// defaultLease is assumed until the service has named its own.
const defaultLease = 30 * time.Second

// A Slot is a held ticket, which a goroutine of its own keeps renewed. It is safe for
// concurrent use.
type Slot struct {
	client *Client
	ticket wire.Ticket

	ctx    context.Context
	cancel context.CancelCauseFunc
	// calls outlasts ctx. A renew that is parked when the ticket is released is left for the
	// service to answer, because hanging up would cost its connection. Nor does a call see
	// the deadline of ctx, which it would take for the service's silence.
	calls    context.Context
	hangUp   context.CancelFunc
	finished sync.Once

	mu     sync.Mutex
	status wire.Status
}

func (c *Client) newSlot(ctx context.Context, ticket wire.Ticket) *Slot {
	ticket.ID, ticket.WaitMS = cmp.Or(ticket.ID, newID()), 0
	s := &Slot{client: c, ticket: ticket}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	s.calls, s.hangUp = context.WithCancel(context.Background())
	context.AfterFunc(s.ctx, s.Release)
	return s
}

// newID is short enough to read off a table.
func newID() string { return rand.Text()[:16] }

// Context is for the work that the slot was taken for. It ends with the context that Hold
// was given, with Release, and on eviction, when its cause is an *EndedError.
func (s *Slot) Context() context.Context { return s.ctx }

// Ticket is what was asked for, with its ID and Place. To retry without going to the back
// of the queue, give that Place to a new ticket.
func (s *Slot) Ticket() wire.Ticket {
	ticket := s.ticket
	ticket.Place = cmp.Or(s.Status().Place, ticket.Place)
	return ticket
}

// Status is the service's latest answer that the ticket waits or holds.
func (s *Slot) Status() wire.Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.status
}

func (s *Slot) setStatus(status wire.Status) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status = status
}

func (s *Slot) lease() time.Duration {
	return cmp.Or(time.Duration(s.Status().LeaseMS)*time.Millisecond, defaultLease)
}

// Release frees the slot. It returns at once, and the call is made in the background: see
// Client.Flush. Repeating it does nothing.
func (s *Slot) Release() {
	s.release(wire.Release{Ticket: wire.Ticket{Pool: s.ticket.Pool, ID: s.ticket.ID}})
}

func (s *Slot) release(release wire.Release) {
	s.finished.Do(func() {
		s.cancel(nil)
		patience := s.lease()
		if s.Status().State == "" { // The service has never answered, and probably never saw the ticket.
			patience = 0
		}
		s.client.releaseInBackground(release, patience, s.hangUp)
	})
}

// end finishes a ticket that the service has finished, which needs no release.
func (s *Slot) end(last wire.Status) {
	status := s.Status()
	status.Place = cmp.Or(status.Place, last.Place)
	s.setStatus(status)
	s.finished.Do(func() { s.cancel(&EndedError{Pool: s.ticket.Pool, Reason: last.Reason}) })
}
