package redisgate

import (
	"encoding/json"

	"capsvc/wire"
)

// A target is what the script needs to know of one pool: its keys, and what this replica's
// flags say for it, as the JSON of scriptFlags and of flagSettings.
type target struct {
	keys            []string
	flags, settings string
}

// Times are in milliseconds.
type scriptFlags struct {
	Name           string `json:"name"`
	Channel        string `json:"channel,omitempty"` // with none, changes are not published
	Lease          int64  `json:"lease"`
	Grace          int64  `json:"grace"`
	Recovery       int64  `json:"recovery"`
	MaxTickets     int    `json:"max_tickets"`
	MaxUserTickets int    `json:"max_user_tickets"`
	Embedded       bool   `json:"embedded,omitempty"`
	Cluster        bool   `json:"cluster,omitempty"`
	Scratch        bool   `json:"scratch,omitempty"` // it publishes even to nobody
	// FirstPauseEndsAt is when any holders from before the embedded store started will have called.
	FirstPauseEndsAt int64 `json:"first_pause_ends_at,omitempty"`
}

// flagSettings are the flags on which replicas should agree.
type flagSettings struct {
	wire.Settings
	SubagentUserCap int `json:"subagent_user_cap"`
	MaxUserCap      int `json:"max_user_cap,omitempty"`
}

func (g *Gate) target(pool string) target {
	flags := g.scriptFlags(pool)
	if !flags.Embedded {
		flags.Channel = g.channel()
	} else if g.cfg.Direct && !g.state.pool(pool).InUse {
		flags.FirstPauseEndsAt = g.opened.Add(g.cfg.Recovery).UnixMilli()
	}
	return g.targetWith(flags)
}

func (g *Gate) scriptFlags(pool string) scriptFlags {
	return scriptFlags{
		Name: pool, Lease: g.cfg.Lease.Milliseconds(), Grace: g.cfg.Grace.Milliseconds(), Recovery: g.cfg.Recovery.Milliseconds(),
		MaxTickets: g.cfg.MaxTickets, MaxUserTickets: g.cfg.MaxUserTickets, Embedded: g.redis.embedded != nil, Cluster: g.cfg.Cluster,
	}
}

func (g *Gate) targetWith(flags scriptFlags) target {
	settings := flagSettings{g.cfg.Pools[flags.Name].Or(g.cfg.Defaults), g.cfg.SubagentUserCap, g.cfg.MaxUserCap}
	flagsJSON, _ := json.Marshal(flags) // strings, numbers and booleans cannot fail
	settingsJSON, _ := json.Marshal(settings)
	return target{keys: g.poolKeys(flags.Name), flags: string(flagsJSON), settings: string(settingsJSON)}
}
