package redisgate

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// A Gate is one replica's way into the pools. Its methods may be called concurrently.
// Unless a context ended, their errors are *wire.Error, or else a bug.
type Gate struct {
	cfg    Config
	redis  connection
	opened time.Time
	name   string // tells this Gate's calls from other replicas'

	ctx   context.Context // of the goroutines below, until Close
	stop  context.CancelFunc
	tasks sync.WaitGroup

	polls    atomic.Int64
	parked   atomic.Int64
	changes  atomic.Int64
	draining atomic.Bool
	lastLog  atomic.Int64 // when a Redis error was last logged, in Unix seconds

	mu    sync.Mutex // guards pools and each pool's inbox
	pools map[string]*pool
}

// Open starts a Gate. It fails on a bad setting or refused credentials, but not because
// Redis is unreachable: calls then fail until it is back.
func Open(ctx context.Context, cfg Config) (*Gate, error) {
	if err := cfg.clean(); err != nil {
		return nil, err
	}
	conn, err := connect(cfg.Redis, cfg.Cluster)
	if err != nil {
		return nil, err
	}
	g := &Gate{cfg: cfg, redis: conn, opened: time.Now(), name: rand.Text()[:8], pools: map[string]*pool{}}
	g.ctx, g.stop = context.WithCancel(context.WithoutCancel(ctx))
	if conn.embedded == nil { // there, no other replica publishes
		if err := g.inspect(ctx); err != nil {
			return nil, errors.Join(err, g.Close())
		}
		g.tasks.Go(g.staySubscribed)
		g.tasks.Go(g.followIndex)
	}
	for name := range cfg.Pools {
		g.watch(name)
	}
	return g, nil
}

// Parked is the number of calls that are parked in this Gate.
func (g *Gate) Parked() int64 { return g.parked.Load() }

// Changes grows whenever a snapshot may have changed in more than its ages, or may fail.
func (g *Gate) Changes() int64 { return g.changes.Load() }

// Drain prepares for shutdown. Parked calls are answered with where they stand, later
// ones do not park, and no lease is cut, since callers are about to move to another replica.
func (g *Gate) Drain() {
	g.draining.Store(true)
	for _, name := range g.poolNames() {
		_ = g.send(name, (*pool).recheckAll)
	}
}

// Close fails the calls that are left and stops the Gate. Tickets stay in Redis.
func (g *Gate) Close() error {
	g.mu.Lock()
	g.stop()
	for _, p := range g.pools {
		p.wakeUp()
	}
	g.mu.Unlock()
	err := g.redis.Close()
	g.tasks.Wait()
	return err
}
