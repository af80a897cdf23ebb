package redisgate

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"capsvc/usage"
	"capsvc/wire"
)

// This file reports usage, and bounds how many pools have any. None of it goes through a
// pool's goroutine, so no grant waits behind it.

// Usage reports on one pool, or on all if pool is empty, up to the present.
// With totalsOnly it leaves out the users and the series, which are most of the work.
func (g *Gate) Usage(ctx context.Context, pool string, since time.Duration, totalsOnly bool) (wire.Usage, error) {
	var v validator
	if pool != "" {
		pool = g.cfg.poolFor(&v, pool)
	}
	if err := v.err(); err != nil {
		return wire.Usage{}, err
	}
	// One report at a time leaves the other cores, and most of Redis, to grants.
	if err := g.reporting.Acquire(ctx, 1); err != nil {
		return wire.Usage{}, err
	}
	defer g.reporting.Release(1)
	names := []string{pool}
	if pool == "" {
		var err error
		if names, err = g.poolsWithUsage(ctx); err != nil {
			return wire.Usage{}, err
		}
	}
	// One pool's damaged keys, which the log names, do not hide the others' usage.
	spoils := func(err error) bool { return err != nil && (pool != "" || !errors.As(err, new(poolFault))) }
	for _, name := range names {
		if err := g.addUpJournal(ctx, name); spoils(err) {
			return wire.Usage{}, err
		}
	}
	now, err := g.now(ctx)
	if err != nil {
		return wire.Usage{}, err
	}
	window := usage.NewWindow(now, since)
	report := wire.Usage{FromMS: window.From, ToMS: window.To, StepMS: window.Step, Pools: []wire.PoolUsage{}}
	summarize := usage.Summarize
	if totalsOnly {
		summarize = usage.Total
	}
	for _, name := range names {
		summary, err := summarize(window, g.usageReader(ctx, name))
		if spoils(err) {
			return wire.Usage{}, err
		}
		if summary != nil {
			summary.Name = name
			report.Pools = append(report.Pools, *summary)
		}
	}
	return report, nil
}

// poolsWithUsage includes those in use, whose first journal may not have been added up yet.
func (g *Gate) poolsWithUsage(ctx context.Context) (names []string, err error) {
	if err := g.syncIndex(ctx); err != nil {
		return nil, err
	}
	err = g.use(ctx, func(ctx context.Context) (err error) {
		names, err = g.redis.SMembers(ctx, g.historyIndexKey()).Result()
		return err
	})
	names = slices.AppendSeq(names, maps.Keys(g.roster()))
	slices.Sort(names)
	return slices.Compact(names), err
}

// now is Redis's clock, in milliseconds.
func (g *Gate) now(ctx context.Context) (ms int64, err error) {
	err = g.use(ctx, func(ctx context.Context) error {
		now, err := g.redis.Time(ctx).Result()
		ms = now.UnixMilli()
		return err
	})
	return ms, err
}

// readFields is HMGET, which the documented ACL does not allow.
var readFields = redis.NewScript(`
local values = {}
for i, field in ipairs(ARGV) do values[i] = redis.call('HGET', KEYS[1], field) or '' end
return values`)

func (g *Gate) usageReader(ctx context.Context, pool string) usage.Reader {
	keys := []string{g.poolKey(pool, "usage")}
	return func(fields []string) (values []string, err error) {
		err = g.use(ctx, func(ctx context.Context) (err error) {
			values, err = readFields.Run(ctx, g.redis, keys, fields).StringSlice()
			return err
		})
		return values, err
	}
}

// trimUsage removes the usage of pools that have been idle for as long as it is kept. Of more
// than MaxPools the least used go too, so that a pool for each CI job pushes out no real one.
func (g *Gate) trimUsage(ctx context.Context) error {
	g.newlyUsed.Store(0)
	names, err := g.poolsWithUsage(ctx)
	if err != nil {
		return err
	}
	now, err := g.now(ctx)
	weights, inUse := map[string]int64{}, g.roster()
	for _, name := range names {
		if err == nil || errors.As(err, new(poolFault)) { // damaged usage weighs nothing, and so goes
			weights[name], err = usage.Weight(now, g.usageReader(ctx, name))
		}
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Compare(weights[b], weights[a]) })
	for rank, name := range names {
		if _, used := inUse[name]; err == nil && !used && (weights[name] == 0 || rank >= g.cfg.MaxPools) {
			err = g.use(ctx, func(ctx context.Context) error {
				if err := g.redis.Unlink(ctx, g.poolKey(name, "usage")).Err(); err != nil {
					return err
				}
				return g.redis.SRem(ctx, g.historyIndexKey(), name).Err()
			})
		}
	}
	return err
}
