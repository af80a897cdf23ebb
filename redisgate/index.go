package redisgate

import (
	"context"
	"time"
)

// This file keeps the index: a set in Redis with the names of the pools in use. It is
// advisory. It lets every replica list and sweep every pool, and any replica repairs it.

const indexInterval = 5 * time.Second

// addToIndex may fail, as it does when Redis is full: the next sync tries again.
func (g *Gate) addToIndex(ctx context.Context, names ...string) {
	ctx, cancel := context.WithTimeout(ctx, redisTimeout)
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
