package redisgate

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"capsvc/wire"
)

// This file keeps the set of pools that a Gate serves. The index in Redis is advisory:
// it lets every replica list and sweep every pool, and any replica repairs it.

const indexInterval = 5 * time.Second

func (g *Gate) indexKey() string { return g.cfg.Prefix + ":pools" }

// send has a pool's goroutine call message, and starts that goroutine if need be.
func (g *Gate) send(name string, message func(*pool)) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		return errClosed
	}
	p := g.pools[name]
	if p == nil {
		if len(g.pools) >= g.cfg.MaxPools {
			return wire.Errorf(wire.Limit, "there are %d pools, the limit; use one of them, or raise --max-pools", len(g.pools))
		}
		p = &pool{gate: g, name: name, target: g.target(name), wake: make(chan struct{}, 1), parked: map[string][]*call{}, due: true}
		g.pools[name] = p
		g.tasks.Go(p.serve)
	}
	p.inbox = append(p.inbox, message)
	p.nudge()
	return nil
}

func (p *pool) nudge() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// watch makes sure that a pool is swept and listed.
func (g *Gate) watch(name string) { _ = g.send(name, func(*pool) {}) }

func (g *Gate) poolNames() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Keys(g.pools))
}

// retire forgets a long-idle pool, unless the flags name it or a call has just come.
func (g *Gate) retire(p *pool) bool {
	for name := range g.cfg.Caps {
		if name == p.name || strings.HasPrefix(name, p.name+"/") {
			return false
		}
	}
	_ = g.use(g.ctx, func(ctx context.Context) error { return g.redis.SRem(ctx, g.indexKey(), p.name).Err() })
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(p.inbox) > 0 {
		return false
	}
	delete(g.pools, p.name)
	g.changes.Add(1)
	g.cfg.Observer.Event(p.name, Retired, -1)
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
