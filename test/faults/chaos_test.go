package faults

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"
)

const (
	chaosCap, chaosUserCap, chaosModelCap = 12, 4, 3
	grantsBetweenFaults                   = 1000
)

// chaos is three replicas under load. The first is never restarted, so that it shows leaks.
type chaos struct {
	*deployment
	random  *rand.Rand
	redis   *failover
	proxies []*proxy // from each replica to Redis
	ledgers []*ledger
	load    *load
}

// CHAOS=5m deals every kind of fault, round after round, for at least so long. CHAOS_SEED
// gives another sequence.
func TestChaosKeepsTheCapAndTheOrderAndLeaksNothing(t *testing.T) {
	duration, err := time.ParseDuration(cmp.Or(os.Getenv("CHAOS"), "0s"))
	must(t, err)
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("CHAOS_SEED"), "1"), 10, 64)
	must(t, err)
	c := startChaos(t, seed)
	c.takeWholeCaps("before")
	c.get(c.replicas[0], "/v1/usage") // the compressor keeps its tables from its first use on
	before, began := c.footprint(), time.Now()

	round := slices.DeleteFunc(slices.Clone(chaosFaults), func(f chaosFault) bool { return duration == 0 && !f.quick })
	c.load = c.startLoad(c.random, c.ledgers...)
	dealt := 0
	for dealt == 0 || time.Since(began) < duration {
		for _, i := range c.random.Perm(len(round)) {
			dealt++
			t.Logf("seed %d, %4.0f s, %7d grants, fault %d: %s", seed, time.Since(began).Seconds(), c.load.grants(), dealt, round[i].name)
			c.deal(round[i].inject)
		}
	}
	c.load.stop()

	c.takeWholeCaps("after")
	t.Logf("%d grants and %d faults of %d kinds in %.0f s", c.load.grants(), dealt, len(round), time.Since(began).Seconds())
	c.returnsTo(before)
}

func startChaos(t *testing.T, seed uint64) *chaos {
	c := &chaos{deployment: newDeploymentWithToken(t), random: rand.New(rand.NewPCG(seed, 0)), redis: startFailover(t)}
	for range 3 {
		c.proxies = append(c.proxies, c.addBehindProxy(c.redis.address.addr, chaosFlags(1)...))
	}
	plain, mixed := newLedger(t, "plain"), newLedger(t, "mixed")
	mixed.onlyPoolCap, mixed.modelCaps = false, map[string]int{"m0": chaosModelCap}
	c.ledgers = []*ledger{plain, mixed}
	for _, l := range c.ledgers {
		l.cap, l.userCap = chaosCap, chaosUserCap
	}
	return c
}

// chaosFlags have every cap multiplied by a factor. The lease is short because a release
// that Redis forgets costs a slot for a lease.
func chaosFlags(factor int) []string {
	return []string{
		"--lease", shortLease.String(), "--cap", fmt.Sprint(factor * chaosCap),
		"--user-cap", fmt.Sprint(factor * chaosUserCap), "--pool", fmt.Sprint("mixed/m0=", factor*chaosModelCap),
	}
}

// deal injects a fault, a third of the time while one replica's path to Redis is flaky
// too. Half the time holders keep their slots until the pause is over: the pools are then
// full in the ledgers, where a single wrong grant shows.
func (c *chaos) deal(inject func(*chaos)) {
	if c.random.IntN(2) == 0 {
		c.keepSlots()
	}
	if c.random.IntN(3) == 0 {
		c.anyProxy().set([]fault{lostReplies, lostMessages}[c.random.IntN(2)])
	}
	inject(c)
	for _, l := range c.ledgers {
		c.until("the pause is over", func() bool {
			p := c.listing(c.replicas[0], l.pool)
			return p.Name != "" && !p.Recovering && p.Waiting > 0
		})
	}
	setAll(c.proxies, healthy)
	c.load.keepingSlots.Store(false)
	for want := c.load.grants() + grantsBetweenFaults; c.load.grants() < want; {
		c.load.untilEveryPoolGrants()
	}
}

func (c *chaos) keepSlots() {
	c.load.keepingSlots.Store(true)
	c.sleepUpTo(200 * time.Millisecond)
}

// takeWholeCaps holds every slot at once, and then leaves the pools empty.
func (c *chaos) takeWholeCaps(when string) {
	var holders []*job
	var asking sync.WaitGroup
	for _, l := range c.ledgers {
		for i := range l.cap {
			holder := c.newMachine(i).newJob(l, ticketOf(fmt.Sprint(when, i)))
			holders = append(holders, holder)
			asking.Go(func() { holder.acquire() })
		}
	}
	c.until("every slot is held "+when+" the faults", func() bool {
		return !slices.ContainsFunc(holders, func(j *job) bool { return !j.isHolder() })
	})
	asking.Wait()
	for _, holder := range holders {
		holder.release()
		holder.client.Flush(c.t.Context())
		holder.link.set(reset) // an idle connection would count in the footprint
	}
}
