package redisgate

import (
	"time"

	"capsvc/wire"
)

// An Observer learns what this Gate's own executions of the script did, so replicas never
// report one event twice. Its methods are called from many goroutines and must not block.
type Observer interface {
	// Opened and Retired bracket the time for which this Gate serves a pool.
	Opened(pool string)
	Retired(pool string)
	// Event counts one of Granted, Adopted, Throttled, wire.Evicted and wire.Lapsed.
	Event(pool, kind string)
	// Waited is the time from a ticket's arrival to its grant.
	Waited(pool string, took time.Duration)
	// Held is the time from a ticket's grant or adoption to its finish.
	Held(pool string, took time.Duration)
	RedisCall(took time.Duration, err error)
}

type unobserved struct{}

func (unobserved) Opened(string)                  {}
func (unobserved) Retired(string)                 {}
func (unobserved) Event(string, string)           {}
func (unobserved) Waited(string, time.Duration)   {}
func (unobserved) Held(string, time.Duration)     {}
func (unobserved) RedisCall(time.Duration, error) {}

// observe reports an event that happened at the microsecond now.
func observe(o Observer, pool string, e event, now int64) {
	switch e.kind {
	case Granted, Adopted, Throttled, wire.Evicted, wire.Lapsed:
		o.Event(pool, e.kind)
	}
	took := time.Duration(max(0, now-e.since)) * time.Microsecond
	switch e.kind {
	case Granted:
		o.Waited(pool, took)
	case wire.Released, wire.Evicted, wire.Lapsed:
		if wasHolder := e.since != 0; wasHolder {
			o.Held(pool, took)
		}
	}
}
