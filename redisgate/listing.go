package redisgate

import (
	"cmp"
	"context"
	"encoding/json"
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
			var err error
			pools[i], err = parseListing(name, c.answer, c.now, limit)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return wire.Slots{}, err
	}
	return wire.Slots{Pools: pools}, nil
}

// parseListing reads the rows that listing.lua describes. Ages are as of the microsecond now.
func parseListing(name, rows string, now int64, limit int) (wire.Pool, error) {
	p := wire.Pool{Name: name, Models: []wire.Model{}, Holders: []wire.Entry{}, Queue: []wire.Entry{}, Recent: []wire.Entry{}}
	for text := range strings.SplitSeq(rows, "\n") {
		r := newRow(text)
		switch r.oneOf("waiter", "holder", "recent", "model", "pool") {
		case "pool":
			if err := json.Unmarshal([]byte(r.text()), &p); err != nil {
				r.fail(err.Error())
			}
		case "model":
			if m := r.model(); m.Name != "" {
				p.Models = append(p.Models, m)
			}
		case "holder":
			p.Holders = append(p.Holders, r.entry(now, wire.Entry{}))
		case "waiter":
			waiter := wire.Entry{Position: r.int(), Reason: r.waitReason()}
			p.Queue = append(p.Queue, r.entry(now, waiter))
		case "recent":
			reason, end := r.text(), r.int64()*1000
			p.Recent = append(p.Recent, r.entry(end, wire.Entry{Reason: reason, AgoMS: millis(end, now)}))
		}
		if err := r.end(); err != nil {
			return wire.Pool{}, err
		}
	}
	slices.SortFunc(p.Models, func(a, b wire.Model) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortStableFunc(p.Holders, func(a, b wire.Entry) int { return cmp.Compare(b.HeldMS, a.HeldMS) })
	slices.SortStableFunc(p.Queue, func(a, b wire.Entry) int { return cmp.Compare(a.Position, b.Position) })
	p.Queue = p.Queue[:min(len(p.Queue), limit)]
	return p, nil
}

func (r *row) model() wire.Model {
	m := wire.Model{Name: r.text(), Cap: r.int()}
	if stored := r.flag(); stored {
		m.Source = wire.FromStore
	} else if m.Cap > 0 {
		m.Source = wire.FromFlag
	}
	m.Held, m.Waiting = r.int(), r.int()
	return m
}

// entry fills e with a described ticket, aged up to the microsecond end.
func (r *row) entry(end int64, e wire.Entry) wire.Entry {
	e.ID, e.User, e.Model, e.Label = r.text(), r.text(), r.text(), r.text()
	arrived, granted := r.int64(), r.int64Or(end)
	e.AgeMS, e.WaitedMS, e.HeldMS = millis(arrived, end), millis(arrived, granted), millis(granted, end)
	return e
}

func millis(from, to int64) int64 { return max(0, to-from) / 1000 }
