package redisgate

import (
	"context"
	"reflect"
	"strings"

	"capsvc/wire"
)

// This file has the calls that only an admin makes.

// Evict ends one ticket, or all of a user's in the pool. It returns how many it ended, and whose they were.
func (g *Gate) Evict(ctx context.Context, e wire.Eviction) (evicted int, user string, err error) {
	var v validator
	name := g.cfg.poolFor(&v, e.Pool)
	e.ID, e.User = v.text("id", e.ID, maxName), v.text("user", e.User, maxName)
	v.check((e.ID == "") != (e.User == ""), "give either id, to evict one ticket, or user, to evict all of theirs")
	if err := v.err(); err != nil {
		return 0, "", err
	}
	more, err := g.inUse(ctx, name)
	for more && err == nil {
		c := evictCall(e)
		if err = g.do(ctx, name, c); err == nil {
			answer := newRow(c.answer)
			evicted, more, user = evicted+answer.int(), answer.flag(), answer.text()
			err = answer.end()
		}
	}
	return evicted, user, err
}

func evictCall(e wire.Eviction) *call { return &call{op: "evict", args: []any{e.ID, e.User, e.DryRun}} }

// Set stores settings for a pool, which win over every replica's Config, and returns
// the pool with empty lists. A fault in any setting changes none.
func (g *Gate) Set(ctx context.Context, pool string, changes wire.Settings) (wire.Pool, error) {
	var v validator
	pool = g.cfg.poolFor(&v, pool)
	v.check(changes != wire.Settings{}, "give at least one of "+strings.Join(wire.FieldNames(reflect.TypeOf(changes)), ", "))
	v.check(changes.Cap.Value == nil || *changes.Cap.Value != 0, `cap must be at least 1; to grant nothing, send "paused": true`)
	changes = v.settings(changes, func(setting string) string { return setting })
	if err := v.err(); err != nil {
		return wire.Pool{}, err
	}
	c := setCall(changes)
	if err := g.changeStored(ctx, pool, c); err != nil {
		return wire.Pool{}, err
	}
	return g.listed(pool, c)
}

// Remove forgets a pool that has no ticket, with its stored settings and what it has learned.
// Its usage stays. A ticket for that name makes the pool anew.
func (g *Gate) Remove(ctx context.Context, pool string) error {
	var v validator
	pool = v.pool("pool", pool) // not what it is an alias of: a pool from before the alias may be left
	if err := v.err(); err != nil {
		return err
	}
	switch inUse, err := g.inUse(ctx, pool); {
	case err != nil:
		return err
	case g.cfg.names(pool), !inUse && g.cfg.Aliases[pool] != "":
		return wire.Errorf(wire.Conflict, "the service's flags name %q; take it out of them first", pool)
	case !inUse:
		return wire.Errorf(wire.NotFound, "there is no pool %q; capsvc status lists them", pool)
	}
	return g.changeStored(ctx, pool, &call{op: "remove"})
}

func (g *Gate) changeStored(ctx context.Context, pool string, c *call) error {
	if err := g.do(ctx, pool, c); err != nil {
		return err
	}
	if err := g.state.save(); err != nil {
		return wire.Errorf(wire.Internal, "the change is in force, but will not outlast a restart: %v", err)
	}
	return nil
}
