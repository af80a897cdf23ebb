package httpapi

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"capsvc/wire"
)

const (
	// A feed rests this many times as long as its last snapshot took, within these bounds,
	// so that watchers take a small share of Redis however many they are.
	restFactor = 60
	minRest    = 125 * time.Millisecond
	maxRest    = 3 * time.Second
)

// A feed lets any number of readers share each snapshot.
type feed struct {
	take    func(context.Context) (wire.Slots, error)
	changes func() int64

	mu     sync.Mutex
	frame  frame
	rested time.Time
}

// A frame is a snapshot, or the failure to take one, as of a count of the gate's changes.
type frame struct {
	json       []byte // of the snapshot, or of err
	gzipped    func() []byte
	changes    int64
	takenAt    time.Time
	countsDown bool // its words name a time that is running out
	err        error
}

// latest returns the feed's frame. Once the feed has rested, that is taken anew if the
// pools have changed, or if it is older than maxAge.
func (f *feed) latest(maxAge time.Duration) frame {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.frame.countsDown {
		maxAge = min(maxAge, time.Second)
	}
	start, changes := time.Now(), f.changes()
	current := f.frame.err == nil && f.frame.changes == changes && start.Sub(f.frame.takenAt) < maxAge
	if current || start.Before(f.rested) {
		return f.frame
	}
	slots, err := f.take(context.Background()) // others wait for it too
	body := any(slots)
	if err != nil {
		body = err
	}
	data, _ := json.Marshal(body) // wire's types cannot fail
	gzipped := sync.OnceValue(func() []byte { return compress(data) })
	f.frame = frame{json: data, gzipped: gzipped, changes: changes, takenAt: start, countsDown: countsDown(slots), err: err}
	f.rested = time.Now().Add(min(max(time.Since(start)*restFactor, minRest), maxRest))
	return f.frame
}

func countsDown(slots wire.Slots) bool {
	return slices.ContainsFunc(slots.Pools, func(p wire.Pool) bool {
		return slices.ContainsFunc(p.Models, func(m wire.Model) bool { return m.CoolDownMS+m.QuotaMS > 0 })
	})
}
