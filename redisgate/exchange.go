package redisgate

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"capsvc/wire"
)

// redisTimeout bounds each use of Redis, retries included, so that callers learn of an
// outage within two seconds.
const redisTimeout = 1500 * time.Millisecond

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

// use makes one exchange with Redis, and words its failure for callers.
func (g *Gate) use(ctx context.Context, exchange func(context.Context) error) error {
	start := time.Now()
	limited, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	err := exchange(limited)
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	g.cfg.Observer.RedisCall(time.Since(start), err)
	if err == nil || errors.Is(err, errUnexpectedReply) {
		return err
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
