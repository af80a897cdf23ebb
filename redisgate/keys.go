package redisgate

import (
	"encoding/json"
	"fmt"
	"net/url"

	"capsvc/wire"
)

// keyNames end a pool's keys, in the order that scripts.lua takes them. Its subqueues are in "lanes".
var keyNames = []string{
	"record", "tickets", "leases", "holders", "queue", "lanes", "ready", "users",
	"markers", "old-markers", "served", "recent",
}

func (g *Gate) indexKey() string { return g.cfg.Prefix + ":pools" }

// The channel has the database in its name, because Redis shares channels between them.
func (g *Gate) channel() string { return fmt.Sprintf("%s:changes:%d", g.cfg.Prefix, g.redis.db) }

// A target is what the script needs to know of one pool: its keys, and scriptFlags as JSON.
type target struct {
	keys  []string
	flags string
}

// scriptFlags is what this replica's flags say for one pool. Times are in milliseconds.
type scriptFlags struct {
	Name           string        `json:"name"`
	Channel        string        `json:"channel"`
	Settings       wire.Settings `json:"settings"`
	Lease          int64         `json:"lease"`
	Grace          int64         `json:"grace"`
	Recovery       int64         `json:"recovery"`
	MaxTickets     int           `json:"max_tickets"`
	MaxUserTickets int           `json:"max_user_tickets"`
	EmbeddedAt     int64         `json:"embedded_at,omitempty"` // when the embedded store started
	Cluster        bool          `json:"cluster,omitempty"`
}

func (g *Gate) target(pool string) target {
	var t target
	for _, name := range keyNames {
		t.keys = append(t.keys, fmt.Sprintf("%s:{%s}:%s", g.cfg.Prefix, url.PathEscape(pool), name))
	}
	flags := scriptFlags{
		Name: pool, Channel: g.channel(), Settings: g.cfg.Pools[pool].Or(g.cfg.Defaults),
		Lease: g.cfg.Lease.Milliseconds(), Grace: g.cfg.Grace.Milliseconds(), Recovery: g.cfg.Recovery.Milliseconds(),
		MaxTickets: g.cfg.MaxTickets, MaxUserTickets: g.cfg.MaxUserTickets, Cluster: g.cfg.Cluster,
	}
	if g.redis.embedded != nil {
		flags.EmbeddedAt = g.opened.UnixMilli()
	}
	encoded, _ := json.Marshal(flags) // strings and numbers cannot fail
	t.flags = string(encoded)
	return t
}
