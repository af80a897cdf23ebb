package redisgate

import (
	"errors"
	"log/slog"
	"strings"
	"time"

	"capsvc/wire"
)

// Embedded, as Config.Redis, keeps the pools in this process's memory.
const Embedded = "embedded"

// Config is a Gate's settings. Start from DefaultConfig.
type Config struct {
	// Redis is Embedded, or a redis:// or rediss:// URL (or valkey://, valkeys://). With master_name it names Sentinels.
	Redis   string
	Cluster bool
	Prefix  string
	// StateFile, unless empty, is where the embedded store keeps stored settings. Usage goes in a file beside it.
	StateFile string
	// Direct says that clients reach this process with no network in between, and so are
	// back at once after a restart. The embedded store then pauses only as it starts.
	Direct bool

	// Pools has settings by pool, and Defaults those that it leaves out. Stored ones win over both.
	Defaults wire.Settings
	Pools    map[string]wire.Settings
	// Aliases gives the pool that each of these names means.
	Aliases map[string]string
	// SubagentUserCap is the user cap of a subagent pool for which none is set.
	SubagentUserCap int
	// MaxUserCap, unless 0, is a ceiling on every user cap.
	MaxUserCap int

	Lease    time.Duration
	Grace    time.Duration
	Recovery time.Duration

	MaxPools       int
	MaxTickets     int
	MaxUserTickets int

	Log      *slog.Logger
	Observer Observer
}

// DefaultConfig returns the settings of a capsvc started with no flags.
func DefaultConfig() Config {
	return Config{
		Redis: Embedded, Prefix: "capsvc",
		Defaults: wire.Settings{Cap: wire.To(4), Per: wire.To(wire.PerSubagent), Adapt: wire.To(true)}, SubagentUserCap: 2,
		Lease: 30 * time.Second, Grace: 2 * time.Second, Recovery: 3 * time.Second,
		MaxPools: 1000, MaxTickets: 200_000, MaxUserTickets: 20_000,
		Log: slog.Default(), Observer: unobserved{},
	}
}

// clean normalizes the settings. Its errors speak of them as the flags that set them.
func (c *Config) clean() error {
	c.Redis, c.Prefix = strings.TrimSpace(c.Redis), strings.TrimSpace(c.Prefix)
	var v validator
	v.name("--prefix", c.Prefix, maxName)
	v.check(!strings.ContainsAny(c.Prefix, "{}"), "--prefix must not contain braces: Redis Cluster reads them as a hash tag")
	v.check(!c.Cluster || c.Redis != Embedded, "--redis-cluster needs --redis with the URL of a Cluster node")
	v.count("OPENCODE_SUBAGENT_MAX", c.SubagentUserCap)
	v.check(c.StateFile == "" || c.Redis == Embedded, "--state-file is for the embedded store; Redis keeps the settings itself")
	if c.MaxUserCap != 0 {
		v.count("--max-user-cap", c.MaxUserCap)
	}
	v.count("--max-pools", c.MaxPools)
	v.count("--max-tickets", c.MaxTickets)
	v.count("--max-user-tickets", c.MaxUserTickets)
	v.check(c.Lease >= 100*time.Millisecond && c.Lease <= time.Hour, "--lease must be from 100ms to 1h, such as 30s")
	v.check(c.Grace >= 0 && c.Grace <= time.Hour, "--grace must be from 0s to 1h, such as 2s")
	v.check(c.Recovery >= 0 && c.Recovery <= time.Hour, "--recovery must be from 0s to 1h, such as 3s")

	c.cleanSettings(&v)
	c.cleanAliases(&v)
	if v.problem != "" {
		return errors.New(v.problem)
	}
	return nil
}
