package redisgate

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"capsvc/wire"
)

// listers is few, so that a snapshot of many pools never fills Redis's queue ahead of a grant.
const listers = 2

// Slots returns a snapshot of one pool, or of all if pool is empty, with at most limit
// tickets in each list. A pool that is not in use is left out, and is not created.
func (g *Gate) Slots(ctx context.Context, pool string, limit int) (wire.Slots, error) {
	var v validator
	if pool != "" {
		pool = v.pool("pool", pool)
	}
	if limit < 0 || limit > MaxListed {
		v.fail("limit must be from 0 to %d", MaxListed)
	}
	if err := v.err(); err != nil {
		return wire.Slots{}, err
	}
	names, err := g.inUse(ctx, pool)
	if err != nil {
		return wire.Slots{}, err
	}

	pools := make([]wire.Pool, len(names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(listers)
	for i, name := range names {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			c := &call{op: "list", args: []any{limit}, weight: limit / 2}
			if err := g.do(ctx, name, c); err != nil {
				return err
			}
			pools[i] = parseListing(name, c.answer, c.now, limit)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return wire.Slots{}, err
	}
	return wire.Slots{Pools: pools}, nil
}

func parseListing(name, rows string, now int64, limit int) wire.Pool {
	p := wire.Pool{Name: name, Models: []wire.Model{}, Holders: []wire.Entry{}, Queue: []wire.Entry{}, Recent: []wire.Entry{}}
	for row := range strings.SplitSeq(rows, "\n") {
		switch f := fields(row); f.text() {
		case "pool":
			p.Cap, p.Source.Cap, p.Order, p.Source.Order = f.int(), f.source(), f.text(), f.source()
			p.Paused, p.Recovering, p.Held, p.Waiting = f.flag(), f.flag(), f.int(), f.int()
		case "model":
			m := wire.Model{Name: f.text(), Cap: f.int(), Source: f.source(), Held: f.int(), Waiting: f.int()}
			if m.Cap == 0 {
				m.Source = ""
			}
			if m.Name != "" {
				p.Models = append(p.Models, m)
			}
		case "holder":
			p.Holders = append(p.Holders, f.entry(now, wire.Entry{}))
		case "waiter":
			waiter := wire.Entry{Position: f.int(), Reason: f.text()}
			p.Queue = append(p.Queue, f.entry(now, waiter))
		case "recent":
			reason, end := f.text(), f.int64()*1000
			p.Recent = append(p.Recent, f.entry(end, wire.Entry{Reason: reason, AgoMS: millis(end, now)}))
		}
	}
	slices.SortFunc(p.Models, func(a, b wire.Model) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortStableFunc(p.Holders, func(a, b wire.Entry) int { return cmp.Compare(b.HeldMS, a.HeldMS) })
	slices.SortStableFunc(p.Queue, func(a, b wire.Entry) int { return cmp.Compare(a.Position, b.Position) })
	p.Queue = p.Queue[:min(len(p.Queue), limit)]
	return p
}

func (f *fields) source() string {
	if f.flag() {
		return wire.FromStore
	}
	return wire.FromFlag
}

// entry fills e with a described ticket, aged up to the microsecond end.
func (f *fields) entry(end int64, e wire.Entry) wire.Entry {
	e.ID, e.User, e.Model, e.Label = f.text(), f.text(), f.text(), f.text()
	arrived, granted := f.int64(), cmp.Or(f.int64(), end)
	e.AgeMS, e.WaitedMS, e.HeldMS = millis(arrived, end), millis(arrived, granted), millis(granted, end)
	return e
}

func millis(from, to int64) int64 { return max(0, to-from) / 1000 }
