package proxy

import (
	"fmt"
	"sync"
	"time"

	"capsvc/client"
)

const (
	// quietWait is how long a request waits before that is worth a notice.
	quietWait = 5 * time.Second
	// noticeEvery keeps a fan-out from bringing a notice for each of its requests.
	noticeEvery = 30 * time.Second
)

// notices say why requests wait, which to an agent looks like a slow model.
type notices struct {
	notify func(string)

	mu     sync.Mutex
	lastAt time.Time
}

func (n *notices) observe(pool string, waited time.Duration, progress client.Progress) {
	switch status := progress.Status; {
	case progress.Holding && progress.FailingFor > awayAfter:
		n.say("requests go on uncounted: %v", progress.Err)
	case progress.Holding || waited < quietWait:
	case progress.Err != nil:
		n.say("waiting: %v", progress.Err)
	default:
		n.say("waiting for a slot in %s at position %d: %s", pool, status.Position, status.Why)
	}
}

func (n *notices) say(format string, args ...any) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if time.Since(n.lastAt) >= noticeEvery {
		n.lastAt = time.Now()
		go n.notify(fmt.Sprintf(format, args...)) // A terminal may block, and an observer must not.
	}
}
