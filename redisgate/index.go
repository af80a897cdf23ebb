package redisgate

import (
	"context"
	"slices"
	"time"
)

// This file keeps the set of pools that a Gate serves. The index in Redis is advisory:
// it lets every replica list and sweep every pool, and any replica repairs it.

const indexInterval = 5 * time.Second

// retire forgets a long-idle pool, unless the flags name it or a call has just come.
func (g *Gate) retire(p *pool) bool {
	if _, named := g.cfg.Pools[p.name]; named {
		return false
	}
	_ = g.use(g.ctx, func(ctx context.Context) error { return g.redis.SRem(ctx, g.indexKey(), p.name).Err() })
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(p.inbox) > 0 {
		return false
	}
	delete(g.pools, p.name)
	g.changes.Add(1)
	g.cfg.Observer.Retired(p.name)
	return true
}

// addToIndex may fail, as it does when Redis is full: the next sync tries again.
func (g *Gate) addToIndex(ctx context.Context, names ...string) {
	ctx, cancel := context.WithTimeout(ctx, busySweep)
	defer cancel()
	g.redis.SAdd(ctx, g.indexKey(), names)
}

// inUse brings this Gate and the index in line with each other. It returns the names
// of the pools in use, in order, leaving out all but only if that is not empty.
func (g *Gate) inUse(ctx context.Context, only string) ([]string, error) {
	var indexed map[string]struct{}
	err := g.use(ctx, func(ctx context.Context) (err error) {
		indexed, err = g.redis.SMembersMap(ctx, g.indexKey()).Result()
		return err
	})
	if err != nil {
		return nil, err
	}
	var missing []string
	for _, name := range g.poolNames() {
		if _, ok := indexed[name]; !ok {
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
	names := slices.DeleteFunc(g.poolNames(), func(name string) bool { return only != "" && name != only })
	slices.Sort(names)
	return names, nil
}

func (g *Gate) followIndex() {
	for {
		interval := indexInterval
		if _, err := g.inUse(g.ctx, ""); err != nil {
			interval = busySweep
		}
		select {
		case <-g.ctx.Done():
			return
		case <-time.After(interval):
		}
	}
}
