package client

import (
	"context"
	"time"

	"capsvc/wire"
)

// A Client with thousands of holders must not open twenty connections for each in an outage.
// While it has maxOverlapping extra tries open, a holder sends only every sixth of its own,
// which is still twice in a recovery pause.
const (
	maxOverlapping = 64
	thinnedOut     = 6
)

// renewUrgently renews for a holder whose lease may have been cut to the grace, and returns
// the first outcome. A try that was sent while the link was down can hang long after it is
// back. So the next starts on time beside it, and a try that is merely slow still counts.
func (c *Client) renewUrgently(ctx context.Context, ticket wire.Ticket) (wire.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	type outcome struct {
		status wire.Status
		err    error
	}
	first := make(chan outcome, 1)
	try := func() {
		status, err := c.Renew(ctx, ticket)
		select {
		case first <- outcome{status, err}:
		default:
		}
	}
	go try()
	due := time.NewTicker(holderRetry)
	defer due.Stop()
	for n := 1; ; n++ {
		select {
		case o := <-first:
			return o.status, o.err
		case <-due.C:
		}
		if c.overlapping.Load() < maxOverlapping || n%thinnedOut == 0 {
			c.overlapping.Add(1)
			go func() {
				defer c.overlapping.Add(-1)
				try()
			}()
		}
	}
}
