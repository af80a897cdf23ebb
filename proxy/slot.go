package proxy

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"capsvc/client"
	"capsvc/wire"
)

var errDraining = problemf(http.StatusServiceUnavailable, "the proxy is shutting down: try again")

// hold waits for a slot for as long as ctx, the caller's, lasts. After that only release frees it,
// so that a caller that hangs up on a 429 does not keep the refusal from being reported.
func (p *Proxy) hold(ctx context.Context, who member, ticket wire.Ticket, from role, keepPlace func(int64)) (slot *client.Slot, release func(), err error) {
	life, end := context.WithCancelCause(context.Background())
	defer context.AfterFunc(ctx, func() { end(ctx.Err()) })()
	defer context.AfterFunc(p.draining, func() { end(errDraining) })()
	var kept atomic.Int64
	notePlace := func(place int64) {
		if place != 0 && kept.Swap(place) != place {
			keepPlace(place)
		}
	}
	arrived := time.Now()
	options := client.HoldOptions{MaxOutage: p.Limits.Outage, Observe: func(progress client.Progress) {
		notePlace(progress.Status.Place)
		p.notices.observe(ticket.Pool, time.Since(arrived), progress)
		if p.Team && client.Refused(progress.Err) { // A revoked token cannot keep its slot, so its request must not go on.
			end(progress.Err)
		}
	}}
	if p.Team {
		slot, err = who.client.Hold(life, ticket, options)
	} else {
		slot, err = p.outage.holdOrGoOn(life, who.client, ticket, from, options)
	}
	if err != nil {
		if failure, ok := errors.AsType[*client.WaitError](err); ok {
			notePlace(failure.Place)
		}
		end(nil)
		return nil, nil, p.explain(err)
	}
	return slot, func() { slot.Release(); end(nil) }, nil
}

// explain turns the reason why a ticket ended into what its caller is told.
func (p *Proxy) explain(err error) error {
	switch {
	case errors.As(err, new(*client.EndedError)):
		return p.evicted()
	case errors.Is(err, client.ErrOutage):
		return problemf(http.StatusServiceUnavailable, "no slot in %s: the proxy %v", p.Ticket.Pool, err)
	case p.Team && errors.Is(err, client.ErrToken):
		return errBadToken
	case client.Refused(err):
		return problemf(statusStop, "no slot in %s: %v", p.Ticket.Pool, err)
	}
	return err
}
