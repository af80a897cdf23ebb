package redisgate

import (
	"fmt"
	"net/url"
)

// keyNames end a pool's keys, in the order that scripts.lua takes them. Its subqueues are in "lanes".
var keyNames = []string{
	"record", "tickets", "leases", "holders", "queue", "lanes", "ready", "rotation", "users",
	"markers", "old-markers", "served", "recent", "journal",
}

func (g *Gate) indexKey() string { return g.cfg.Prefix + ":pools" }

// historyIndexKey is a set with the names of the pools that have usage.
func (g *Gate) historyIndexKey() string { return g.cfg.Prefix + ":pools-with-usage" }

// clientsKey is a sorted set: user, program and version, scored by when it was last heard from.
func (g *Gate) clientsKey() string { return g.cfg.Prefix + ":clients" }

// The channel has the database in its name, because Redis shares channels between them.
func (g *Gate) channel() string { return fmt.Sprintf("%s:changes:%d", g.cfg.Prefix, g.redis.db) }

func (g *Gate) poolKeys(pool string) (keys []string) {
	for _, name := range keyNames {
		keys = append(keys, g.poolKey(pool, name))
	}
	return keys
}

func (g *Gate) poolKey(pool, name string) string {
	return fmt.Sprintf("%s:{%s}:%s", g.cfg.Prefix, url.PathEscape(pool), name)
}
