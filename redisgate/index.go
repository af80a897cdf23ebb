package redisgate

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// This file keeps the index: a set in Redis with the names of the pools in use. It is
// advisory. It lets every replica list and sweep every pool, and any replica repairs it.

const indexInterval = 5 * time.Second

// addToIndex may fail, as it does when Redis is full: the next sync tries again.
func (g *Gate) addToIndex(ctx context.Context, names ...string) {
	ctx, cancel := context.WithTimeout(ctx, g.timeout())
	defer cancel()
	g.redis.SAdd(ctx, g.indexKey(), names)
}

func (g *Gate) removeFromIndex(name string) {
	_ = g.use(g.ctx, func(ctx context.Context) error { return g.redis.SRem(ctx, g.indexKey(), name).Err() })
}

// syncIndex brings this Gate and the index in line with each other.
func (g *Gate) syncIndex(ctx context.Context) error {
	var indexed map[string]struct{}
	err := g.use(ctx, func(ctx context.Context) (err error) {
		indexed, err = g.redis.SMembersMap(ctx, g.indexKey()).Result()
		if redis.HasErrorPrefix(err, "WRONGTYPE") {
			return g.redis.Unlink(ctx, g.indexKey()).Err()
		}
		return err
	})
	if err != nil {
		return err
	}
	var missing []string
	room := g.cfg.MaxPools - len(indexed)
	for name, pool := range g.roster() {
		// An unused pool that a full index lacks has given way on another replica.
		if _, ok := indexed[name]; !ok && (!pool.unused || len(missing) < room) {
			missing = append(missing, name)
		}
		delete(indexed, name)
	}
	if len(missing) > 0 {
		g.addToIndex(ctx, missing...)
	}
	for name := range indexed {
		g.watch(name)
	}
	return nil
}

// inUse says whether a pool is in use on any replica.
func (g *Gate) inUse(ctx context.Context, name string) (bool, error) {
	if _, known := g.roster()[name]; known {
		return true, nil
	}
	err := g.syncIndex(ctx)
	_, known := g.roster()[name]
	return known, err
}

// followRedis inspects the server and syncs the index, until Close.
func (g *Gate) followRedis() {
	for {
		interval := indexInterval
		if g.syncIndex(g.ctx) != nil {
			interval = busySweep
		}
		select {
		case <-g.ctx.Done():
			return
		case <-time.After(interval):
			g.inspect(g.ctx)
		}
	}
}
