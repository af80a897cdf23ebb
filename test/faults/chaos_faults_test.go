package faults

import (
	"slices"
	"syscall"
	"time"
)

// A chaosFault does its harm and undoes it.
type chaosFault struct {
	name   string
	quick  bool // whether the quick form deals it
	inject func(*chaos)
}

var chaosFaults = []chaosFault{
	{"kill -9 of a replica", true, func(c *chaos) {
		r := c.anyReplicaButTheFirst()
		r.Kill()
		c.sleepUpTo(time.Second)
		r.start()
	}},
	{"rolling restart", false, func(c *chaos) {
		for _, r := range c.replicas[1:] {
			r.restart(syscall.SIGTERM)
		}
	}},
	{"a replica with higher caps", true, func(c *chaos) {
		r := c.anyReplicaButTheFirst()
		agreed := r.args
		r.args = slices.Concat(agreed, chaosFlags(3))
		r.restart(syscall.SIGTERM)
		c.keepSlots()
		time.Sleep(2 * time.Second)
		r.args = agreed
		r.restart(syscall.SIGTERM)
	}},
	{"some clients' links dropped for less than the grace", true, func(c *chaos) {
		c.keepSlots()
		var some []*proxy
		for _, i := range c.random.Perm(len(c.load.links))[:1+c.random.IntN(16)] {
			some = append(some, c.load.links[i])
		}
		setAll(some, reset)
		time.Sleep(graceWithToken - 2*time.Second)
		setAll(some, healthy)
	}},
	{"every client's link reset", true, func(c *chaos) { c.dropEveryLink(reset, graceWithToken) }},
	{"every client's link in a black hole", false, func(c *chaos) { c.dropEveryLink(blackHole, shortLease) }},
	{"SCRIPT FLUSH", false, func(c *chaos) { c.redis.primary.do("script", "flush") }},
	{"FLUSHALL", true, func(c *chaos) { c.redis.primary.do("flushall") }},
	{"a key evicted", false, func(c *chaos) {
		pool, key := c.ledgers[c.random.IntN(len(c.ledgers))].pool, poolKeys[c.random.IntN(len(poolKeys))]
		c.redis.primary.do("del", keyOf(pool, key))
	}},
	{"Redis restarted empty", false, func(c *chaos) {
		c.redis.primary.Kill()
		c.sleepUpTo(2 * time.Second)
		c.redis.primary.restartEmpty()
	}},
	{"Redis frozen", false, func(c *chaos) {
		c.redis.primary.freeze()
		c.sleepUpTo(3 * time.Second)
		c.redis.primary.thaw()
	}},
	{"Redis full", false, func(c *chaos) {
		c.redis.primary.do("config", "set", "maxmemory", "1")
		c.sleepUpTo(time.Second)
		c.redis.primary.do("config", "set", "maxmemory", "0")
	}},
	{"failover to a stale replica", true, func(c *chaos) {
		c.redis.detachStandby()
		c.sleepUpTo(200 * time.Millisecond)
		c.redis.promoteStandby()
	}},
	{"Redis unreachable for longer than a lease", false, func(c *chaos) {
		setAll(c.proxies, []fault{reset, blackHole}[c.random.IntN(2)])
		time.Sleep(shortLease + time.Second)
		setAll(c.proxies, healthy)
	}},
	{"one replica cut off", false, func(c *chaos) { c.breakOneProxy(blackHole, 3*time.Second) }},
	{"replies lost", true, func(c *chaos) { c.breakOneProxy(lostReplies, time.Second) }},
	{"pub/sub dropped", false, func(c *chaos) { c.breakOneProxy(lostMessages, 2*time.Second) }},
}

// sleepUpTo lets a fault last for a random part of limit.
func (c *chaos) sleepUpTo(limit time.Duration) {
	time.Sleep(time.Duration(c.random.Int64N(int64(limit))))
}

func (c *chaos) anyReplicaButTheFirst() *replica {
	return c.replicas[1+c.random.IntN(len(c.replicas)-1)]
}

func (c *chaos) anyProxy() *proxy { return c.proxies[c.random.IntN(len(c.proxies))] }

func (c *chaos) breakOneProxy(f fault, limit time.Duration) {
	p := c.anyProxy()
	p.set(f)
	c.sleepUpTo(limit)
	p.set(healthy)
}

// dropEveryLink lasts from a second less than holders can bear to three more. The links then
// come back in a random order, within a second.
func (c *chaos) dropEveryLink(f fault, bearable time.Duration) {
	c.keepSlots()
	setAll(c.load.links, f)
	time.Sleep(bearable - time.Second)
	c.sleepUpTo(4 * time.Second)
	for _, i := range c.random.Perm(len(c.load.links)) {
		c.load.links[i].set(healthy)
		time.Sleep(time.Second / time.Duration(len(c.load.links)))
	}
}
