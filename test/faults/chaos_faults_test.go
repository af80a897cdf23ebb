package faults

import (
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// chaosFaults each do their harm and undo it. One seed gives one sequence of them.
var chaosFaults = []struct {
	name   string
	inject func(*chaos)
}{
	{"kill -9 of a replica", func(c *chaos) {
		r := c.replicas[1+c.random.IntN(len(c.replicas)-1)]
		r.Kill()
		c.sleepUpTo(time.Second)
		r.start()
	}},
	{"rolling restart", func(c *chaos) {
		for _, r := range c.replicas[1:] {
			r.restart(syscall.SIGTERM)
		}
	}},
	{"SCRIPT FLUSH", func(c *chaos) { c.primary.do("script", "flush") }},
	{"FLUSHALL", func(c *chaos) { c.primary.do("flushall") }},
	{"a key evicted", func(c *chaos) {
		pool, key := c.ledgers[c.random.IntN(len(c.ledgers))].pool, poolKeys[c.random.IntN(len(poolKeys))]
		c.primary.do("del", keyOf(pool, key))
	}},
	{"Redis restarted empty", func(c *chaos) {
		c.primary.Kill()
		c.sleepUpTo(2 * time.Second)
		restartEmpty(c.primary)
	}},
	{"Redis frozen", func(c *chaos) {
		c.primary.freeze()
		c.sleepUpTo(3 * time.Second)
		c.primary.thaw()
	}},
	{"Redis full", func(c *chaos) {
		c.primary.do("config", "set", "maxmemory", "1")
		c.sleepUpTo(time.Second)
		c.primary.do("config", "set", "maxmemory", "0")
	}},
	{"failover to a stale replica", func(c *chaos) {
		c.standby.follow(c.primary.Addr)
		c.standby.do("replicaof", "no", "one")
		c.sleepUpTo(200 * time.Millisecond)
		c.primary.Kill()
		c.primary, c.standby = c.standby, c.primary
		for _, p := range c.proxies {
			p.retarget(c.primary.Addr)
		}
		restartEmpty(c.standby)
	}},
	{"Redis unreachable for longer than a lease", func(c *chaos) {
		setAll(c.proxies, []fault{reset, blackHole}[c.random.IntN(2)])
		time.Sleep(shortLease + time.Second)
		setAll(c.proxies, healthy)
	}},
	{"one replica cut off", func(c *chaos) { c.breakOneProxy(blackHole, 3*time.Second) }},
	{"replies lost", func(c *chaos) { c.breakOneProxy(lostReplies, time.Second) }},
	{"pub/sub dropped", func(c *chaos) { c.breakOneProxy(lostMessages, 2*time.Second) }},
}

// sleepUpTo lets a fault last for a random part of limit.
func (c *chaos) sleepUpTo(limit time.Duration) {
	time.Sleep(time.Duration(c.random.Int64N(int64(limit))))
}

func (c *chaos) anyProxy() *proxy { return c.proxies[c.random.IntN(len(c.proxies))] }

func (c *chaos) breakOneProxy(f fault, limit time.Duration) {
	p := c.anyProxy()
	p.set(f)
	c.sleepUpTo(limit)
	p.set(healthy)
}

// restartEmpty removes the snapshot that replication leaves.
func restartEmpty(s *redisServer) {
	must(s.t, os.RemoveAll(filepath.Join(s.Dir, "dump.rdb")))
	s.Restart()
}
