package client

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"capsvc/wire"
)

// releaseInBackground gives a ticket up, and repeats that in an outage for as long as patience.
// After that its lease frees the slot.
func (c *Client) releaseInBackground(release wire.Release, patience time.Duration, onFailure func()) {
	giveUpAt := time.Now().Add(patience)
	c.releases.start(func() {
		for {
			retryAt := time.Now().Add(holderRetry)
			ctx, cancel := context.WithTimeout(context.Background(), answerLimit)
			_, err := c.sendRelease(ctx, release)
			cancel()
			if err == nil {
				return
			}
			onFailure()
			if Refused(err) || retryAt.After(giveUpAt) {
				return
			}
			time.Sleep(time.Until(retryAt))
		}
	})
}

// Flush waits until the releases begun so far are over, or ctx ends. Call it before the
// process exits, or those slots stay taken until the grace has passed.
func (c *Client) Flush(ctx context.Context) {
	for _, done := range c.releases.running() {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}

// tasks are goroutines that can be waited for. Unlike with a sync.WaitGroup, more may start
// while somebody waits.
type tasks struct {
	mu   sync.Mutex
	done map[chan struct{}]bool
}

func (t *tasks) start(task func()) {
	done := make(chan struct{})
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.done == nil {
		t.done = map[chan struct{}]bool{}
	}
	t.done[done] = true
	go func() {
		defer close(done)
		task()
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.done, done)
	}()
}

// running returns a channel for each task, which is closed when it ends.
func (t *tasks) running() []chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Keys(t.done))
}
