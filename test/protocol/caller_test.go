package protocol

import (
	"context"
	"encoding/json"
	"errors"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"capsvc/client"
	"capsvc/wire"
)

// A caller is a program that asks the client for one slot.
type caller struct {
	t      *testing.T
	client *client.Client
	ticket wire.Ticket
	giveUp context.CancelFunc

	mu       sync.Mutex
	progress client.Progress
	slot     *client.Slot
	err      error
}

func newCaller(t *testing.T, spec protocolCase, ticket fields) *caller {
	ctx, giveUp := context.WithCancel(t.Context())
	c := &caller{t: t, giveUp: giveUp}
	encoded, _ := json.Marshal(ticket)
	decodeStrictly(t, encoded, &c.ticket)
	var err error
	if c.client, err = client.New("http://127.0.0.1", ""); err != nil {
		t.Fatal(err)
	}
	if !spec.NoSlot {
		go c.hold(ctx, client.HoldOptions{MaxOutage: milliseconds(spec.MaxOutageMS), Observe: c.observe})
	}
	return c
}

func (c *caller) hold(ctx context.Context, options client.HoldOptions) {
	slot, err := c.client.Hold(ctx, c.ticket, options)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.slot, c.err = slot, err
}

func (c *caller) observe(p client.Progress) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.progress = p
}

func (c *caller) do(action string, response *answer) {
	synctest.Wait()
	retryAfter, throttled := time.Duration(0), false
	if response != nil {
		recorder := httptest.NewRecorder()
		response.write(recorder)
		retryAfter, throttled = client.Throttled(recorder.Result())
	}
	switch {
	case action == "report" && throttled:
		c.client.ReportThrottled(c.ticket.Pool, c.ticket.Model, retryAfter)
	case action != "release":
		c.t.Fatalf("cannot do %q", action)
	case c.slot == nil:
		c.giveUp()
	case throttled:
		c.slot.ReleaseThrottled(retryAfter)
	default:
		c.slot.Release()
	}
}

func (c *caller) expect(want string) {
	synctest.Wait()
	if got := c.state(); got != want {
		c.t.Fatalf("the client's state is %q, want %q", got, want)
	}
}

func (c *caller) state() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.err
	if c.slot != nil {
		err = context.Cause(c.slot.Context())
	}
	switch ended, isEnded := errors.AsType[*client.EndedError](err); {
	case isEnded && ended.Reason == wire.Evicted:
		return "evicted"
	case isEnded:
		return "ended"
	case client.Refused(err):
		return "refused"
	case errors.Is(err, client.ErrOutage):
		return "gave up"
	case err != nil:
		return err.Error()
	case c.slot != nil:
		return "held"
	case errors.Is(c.progress.Err, client.ErrLimit):
		return "limit"
	case c.progress.Err != nil:
		return "outage"
	}
	return c.progress.Status.State
}
