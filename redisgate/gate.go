package redisgate

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"capsvc/wire"
)

// redisTimeout bounds each use of Redis, retries included, so that callers learn of an
// outage within two seconds.
const redisTimeout = 1500 * time.Millisecond

// A Gate is one replica's way into the pools. Its methods may be called concurrently.
// Unless a context ended, their errors are *wire.Error.
type Gate struct {
	cfg    Config
	redis  connection
	opened time.Time
	name   string // tells this Gate's requests from other replicas'

	ctx   context.Context // of the goroutines below, until Close
	stop  context.CancelFunc
	tasks sync.WaitGroup

	requests atomic.Int64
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
	if conn.embedded == nil { // there, no other replica has news
		if err := g.inspect(ctx); err != nil {
			return nil, errors.Join(err, g.Close())
		}
		g.tasks.Go(g.listen)
		g.tasks.Go(g.followIndex)
	}
	for name := range cfg.Caps {
		name, _, _ = strings.Cut(name, "/")
		g.watch(name)
	}
	return g, nil
}

// inspect looks for the mistakes in setting Redis up that are best heard of at the start.
func (g *Gate) inspect(ctx context.Context) error {
	var info string
	var cause error
	_ = g.use(ctx, func(ctx context.Context) error {
		info, cause = g.redis.Info(ctx).Result()
		return cause
	})
	switch {
	case redis.IsAuthError(cause) || redis.IsPermissionError(cause):
		return fmt.Errorf("check the user and password in --redis, and that user's ACL: %w", cause)
	case strings.Contains(info, "cluster_enabled:1") && !g.cfg.Cluster:
		return errors.New("--redis names a Cluster node: add --redis-cluster")
	case strings.Contains(info, "_mode:sentinel"):
		return errors.New("--redis names a Sentinel: add ?master_name=NAME to the URL")
	case strings.Contains(info, "maxmemory_policy:allkeys"):
		g.cfg.Log.Warn("Redis may evict capsvc's keys, and each loss pauses a pool: set maxmemory-policy to noeviction")
	}
	return nil
}

// use runs one exchange with Redis, and words its failure for callers.
func (g *Gate) use(ctx context.Context, exchange func(context.Context) error) error {
	start := time.Now()
	limited, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	err := exchange(limited)
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	g.cfg.Observer.RedisCall(time.Since(start), err)
	if err == nil {
		return nil
	}
	g.changes.Add(1)
	if last := g.lastLog.Load(); start.Unix()-last >= 10 && g.lastLog.CompareAndSwap(last, start.Unix()) {
		g.cfg.Log.Error("cannot use Redis", "error", err)
	}
	return wire.Errorf(wire.RedisUnreachable, "capsvc cannot use Redis (%v); try again, and if it lasts, check Redis and --redis", err)
}

// Ping reports whether Redis answers.
func (g *Gate) Ping(ctx context.Context) error {
	return g.use(ctx, func(ctx context.Context) error { return g.redis.Ping(ctx).Err() })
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
		p.nudge()
	}
	g.mu.Unlock()
	err := g.redis.Close()
	g.tasks.Wait()
	return err
}
