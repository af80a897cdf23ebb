package redisgate

import (
	"context"
	"time"
)

// One exchange with Redis can be several round trips: a new connection needs a greeting, and
// a restarted Redis needs the script's text. If each takes a second, the exchange times out,
// which closes its connection, and the next one fares no better. So after a timeout a Gate
// finds out whether Redis is away or only slow, and while it is slow, waits longer.

const (
	// redisTimeout bounds each exchange, retries included, so that callers learn of an
	// outage within two seconds.
	redisTimeout = 1500 * time.Millisecond
	slowTimeout  = 4 * redisTimeout
	slowAnswer   = redisTimeout / 4
)

func (g *Gate) timeout() time.Duration {
	if g.slow.Load() {
		return slowTimeout
	}
	return redisTimeout
}

func (g *Gate) noteTimeout() {
	select {
	case g.timeouts <- struct{}{}:
	default:
	}
}

// followSlowness asks Redis, patiently, after each timeout and for as long as it is slow.
func (g *Gate) followSlowness() {
	for g.ctx.Err() == nil {
		if !g.slow.Load() {
			select {
			case <-g.ctx.Done():
			case <-g.timeouts:
			}
		}
		// The first ping may have sat out an outage, so it is the second that is timed.
		ctx, cancel := context.WithTimeout(g.ctx, slowTimeout)
		first, start := g.redis.Ping(ctx).Err(), time.Now()
		g.slow.Store(first == nil && g.redis.Ping(ctx).Err() == nil && time.Since(start) > slowAnswer)
		cancel()
	}
}
