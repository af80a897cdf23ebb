package redisgate

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"capsvc/wire"
)

// maxListings is how many listings a Gate has under way at once, for all its callers
// together. It is few, so that no amount of reading keeps a renew waiting for long.
const maxListings = 2

// Slots returns a snapshot of one pool, or of all if pool is empty, with at most limit
// tickets in each list. A pool that is not in use is left out, and is not created.
// One that cannot be read comes with its Problem, unless that is so of all because of Redis.
func (g *Gate) Slots(ctx context.Context, pool string, limit int) (wire.Slots, error) {
	var v validator
	if pool != "" {
		pool = g.cfg.poolFor(&v, pool)
	}
	if limit < 0 || limit > MaxListed {
		v.fail("limit must be from 0 to %d", MaxListed)
	}
	if err := v.err(); err != nil {
		return wire.Slots{}, err
	}
	// On a Cluster, the node that has the index may be the only one that is down.
	indexErr := g.syncIndex(ctx)
	if indexErr != nil && !g.cfg.Cluster {
		return wire.Slots{}, indexErr
	}
	roster := g.roster()
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(roster)), func(name string) bool { return pool != "" && name != pool })

	pools, failures := make([]wire.Pool, len(names)), make([]error, len(names))
	var listings sync.WaitGroup
	for i, name := range names {
		// A pool that is failing is being retried anyway, and might take a timeout to fail again.
		if failures[i] = roster[name].failure; failures[i] != nil {
			continue
		}
		select {
		case g.listings <- struct{}{}:
		case <-ctx.Done():
			return wire.Slots{}, ctx.Err()
		}
		listings.Go(func() {
			defer func() { <-g.listings }()
			// The script goes on even if the caller hangs up, so this counts until it has ended.
			pools[i], failures[i] = g.list(context.WithoutCancel(ctx), name, limit)
		})
	}
	listings.Wait()

	redisWorks := len(names) == 0 && indexErr == nil
	for i, err := range failures {
		if redisWorks = redisWorks || err == nil || errors.As(err, new(poolFault)); err != nil {
			pools[i] = emptyPool(names[i])
			pools[i].Problem = err.Error()
		}
	}
	if !redisWorks {
		return wire.Slots{}, cmp.Or(append(failures, indexErr)...)
	}
	return wire.Slots{Pools: slices.DeleteFunc(pools, func(p wire.Pool) bool { return p.Name == "" })}, nil
}

// list gives a pool with no name if it turns out to be no longer in use.
func (g *Gate) list(ctx context.Context, name string, limit int) (wire.Pool, error) {
	c := &call{op: "list", args: []any{limit}, weight: limit / 2}
	if err := g.do(ctx, name, c); err != nil || c.retired && !g.cfg.names(name) {
		return wire.Pool{}, err
	}
	return g.listed(name, c)
}

// listed reads the answer to a list or a set.
func (g *Gate) listed(name string, c *call) (wire.Pool, error) {
	p, err := parseListing(name, c.answer, c.now)
	g.cfg.addNames(&p)
	return p, err
}

func emptyPool(name string) wire.Pool {
	return wire.Pool{Name: name, Source: wire.Source{}, Models: []wire.Model{}, Holders: []wire.Entry{}, Queue: []wire.Entry{}, Recent: []wire.Entry{}}
}

// parseListing reads the rows that lua/listing.lua describes. Ages are as of the microsecond now.
func parseListing(name, rows string, now int64) (wire.Pool, error) {
	p := emptyPool(name)
	for text := range strings.SplitSeq(rows, "\n") {
		r := newRow(text)
		switch r.oneOf("waiter", "holder", "recent", "model", "pool") {
		case "pool":
			r.json(&p)
		case "model":
			var m wire.Model
			r.json(&m)
			m.Note = learnedNote(m, p.Cap)
			p.Models = append(p.Models, m)
		case "holder":
			p.Holders = append(p.Holders, r.entry(now, wire.Entry{Priority: r.text()}))
		case "waiter":
			o := r.obstacle()
			waiter := r.entry(now, wire.Entry{Priority: r.text(), Position: len(p.Queue) + 1, Reason: o.reason})
			waiter.Why = o.explain(waiter.Model)
			p.Queue = append(p.Queue, waiter)
		case "recent":
			reason, end := r.text(), r.int64()*1000
			p.Recent = append(p.Recent, r.entry(end, wire.Entry{Reason: reason, AgoMS: millis(end, now)}))
		}
		if err := r.end(); err != nil {
			return wire.Pool{}, err
		}
	}
	slices.SortFunc(p.Models, func(a, b wire.Model) int { return cmp.Compare(a.Name, b.Name) })
	return p, nil
}

// entry fills e with a described ticket, aged up to the microsecond end.
func (r *row) entry(end int64, e wire.Entry) wire.Entry {
	e.ID, e.User, e.Model, e.Label = r.text(), r.text(), r.text(), r.text()
	arrived, granted := r.int64(), r.int64Or(end)
	e.AgeMS, e.WaitedMS, e.HeldMS = millis(arrived, end), millis(arrived, granted), millis(granted, end)
	return e
}

func millis(from, to int64) int64 { return max(0, to-from) / 1000 }
