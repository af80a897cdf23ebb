package redisgate

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"capsvc/wire"
)

// Embedded, as Config.Redis, keeps the pools in this process's memory.
const Embedded = "embedded"

// Config is a Gate's settings. Start from DefaultConfig.
type Config struct {
	// Redis is Embedded, or a redis:// or rediss:// URL. With master_name it names Sentinels.
	Redis   string
	Cluster bool
	Prefix  string

	// Cap is for any pool that Caps leaves out. Caps has keys "pool" and "pool/model".
	Cap  int
	Caps map[string]int
	// UserCap is for tickets that bring none. MaxUserCap, unless 0, is a ceiling on both.
	UserCap    int
	MaxUserCap int
	Order      string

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
		Cap: 4, UserCap: 2, Order: wire.FIFO,
		Lease: 30 * time.Second, Grace: 2 * time.Second, Recovery: 3 * time.Second,
		MaxPools: 1000, MaxTickets: 200_000, MaxUserTickets: 20_000,
		Log: slog.Default(), Observer: unobserved{},
	}
}

// What an Observer hears of, beside the reasons why a ticket finishes.
const (
	Granted = "granted"
	Adopted = "adopted"
	Cut     = "cut"     // its caller hung up
	Opened  = "opened"  // this Gate has begun to serve the pool
	Retired = "retired" // and has stopped, since the pool was idle for long
)

// An Observer hears what this Gate's own script runs did, so replicas never report
// one event twice. Its methods are called from many goroutines and must not block.
type Observer interface {
	// Event comes with the wait for Granted and Adopted, and with the time held for a
	// holder that finished. Otherwise the duration is negative.
	Event(pool, kind string, took time.Duration)
	RedisCall(took time.Duration, err error)
}

type unobserved struct{}

func (unobserved) Event(string, string, time.Duration) {}
func (unobserved) RedisCall(time.Duration, error)      {}

// clean normalizes the settings. Its errors speak of them as the flags that set them.
func (c *Config) clean() error {
	c.Redis, c.Prefix = strings.TrimSpace(c.Redis), strings.TrimSpace(c.Prefix)
	if strings.EqualFold(c.Redis, Embedded) {
		c.Redis = Embedded
	}
	var v validator
	c.Order = v.order("--order", c.Order)
	v.name("--prefix", c.Prefix, maxName)
	v.check(!strings.ContainsAny(c.Prefix, "{}"), "--prefix must not contain braces: Redis Cluster reads them as a hash tag")
	v.check(!c.Cluster || c.Redis != Embedded, "--redis-cluster needs --redis with the URL of a Cluster node")
	v.count("--cap", c.Cap)
	v.count("--user-cap", c.UserCap)
	if c.MaxUserCap != 0 {
		v.count("--max-user-cap", c.MaxUserCap)
	}
	v.count("--max-pools", c.MaxPools)
	v.count("--max-tickets", c.MaxTickets)
	v.count("--max-user-tickets", c.MaxUserTickets)
	v.check(c.Lease >= 100*time.Millisecond && c.Lease <= time.Hour, "--lease must be from 100ms to 1h, such as 30s")
	v.check(c.Grace >= 0 && c.Grace <= time.Hour, "--grace must be from 0s to 1h, such as 2s")
	v.check(c.Recovery >= 0 && c.Recovery <= time.Hour, "--recovery must be from 0s to 1h, such as 3s")

	caps := make(map[string]int, len(c.Caps))
	for name, limit := range c.Caps {
		pool, model, hasModel := strings.Cut(name, "/")
		key := v.pool("the name in --pool", pool)
		if hasModel {
			key += "/" + v.name(fmt.Sprintf("the model in --pool %q", name), fold(model), maxText)
		}
		v.count(fmt.Sprintf("the cap in --pool %q", name), limit)
		if other, twice := caps[key]; twice && other != limit {
			v.fail("--pool gives %q two caps; keep one", key)
		}
		caps[key] = limit
	}
	c.Caps = caps
	if v.problem != "" {
		return errors.New(v.problem)
	}
	return nil
}
