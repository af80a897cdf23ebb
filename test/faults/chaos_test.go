package faults

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"capsvc/wire"
)

const (
	chaosCap       = 12
	workersPerPool = 32
)

// chaos is three replicas under load. The first is never restarted, so that it shows leaks.
type chaos struct {
	*deployment
	random           *rand.Rand
	primary, standby *redisServer
	proxies          []*proxy
	ledgers          []*ledger

	workers      sync.WaitGroup
	stopping     atomic.Bool
	keepingSlots atomic.Bool // while set, no holder releases
}

// CHAOS=long asks for the long form, and CHAOS_SEED for another sequence of faults.
func TestChaosKeepsTheCapAndTheOrderAndLeaksNothing(t *testing.T) {
	wantFaults, wantGrants := 6, 5000
	if os.Getenv("CHAOS") == "long" {
		wantFaults, wantGrants = 200, 1_000_000
	}
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("CHAOS_SEED"), "1"), 10, 64)
	must(t, err)
	c := startChaos(t, seed)
	c.takeWholeCaps("before")
	before, began := c.footprint(), time.Now()

	for _, l := range c.ledgers {
		for i := range workersPerPool {
			random := rand.New(rand.NewPCG(seed, c.random.Uint64()))
			c.workers.Go(func() { c.work(l, i, random) })
		}
	}
	var undealt []int
	for n := 1; n <= wantFaults; n++ {
		if len(undealt) == 0 {
			undealt = c.random.Perm(len(chaosFaults))
		}
		f := chaosFaults[undealt[0]]
		undealt = undealt[1:]
		t.Logf("seed %d, %4.0f s, %7d grants, fault %d: %s", seed, time.Since(began).Seconds(), c.grants(), n, f.name)
		c.deal(f.inject)
		for c.grants() < wantGrants*n/wantFaults {
			c.everyPoolGrants()
		}
	}
	c.stopping.Store(true)
	c.workers.Wait()

	c.takeWholeCaps("after")
	t.Logf("%d grants and %d faults in %.0f s", c.grants(), wantFaults, time.Since(began).Seconds())
	c.returnsTo(before)
}

func startChaos(t *testing.T, seed uint64) *chaos {
	c := &chaos{deployment: newDeployment(t), random: rand.New(rand.NewPCG(seed, 0)), primary: startRedis(t), standby: startRedis(t)}
	t.Cleanup(c.workers.Wait)
	// The lease is short because a release that Redis forgets costs a slot for a lease.
	for range 3 {
		c.proxies = append(c.proxies, c.addBehindProxy(c.primary.Addr,
			"--lease", shortLease.String(), "--cap", strconv.Itoa(chaosCap), "--user-cap", "4", "--pool", "mixed/m0=3"))
	}
	plain, mixed := newLedger(t, "plain"), newLedger(t, "mixed")
	mixed.onlyPoolCap, mixed.modelCaps = false, map[string]int{"m0": 3}
	c.ledgers = []*ledger{plain, mixed}
	for _, l := range c.ledgers {
		l.cap, l.userCap = chaosCap, 4
	}
	return c
}

// work takes one ticket after another. Most are released at once, for volume. Every
// eighth worker holds for up to two seconds, so that each fault meets running work.
func (c *chaos) work(l *ledger, worker int, random *rand.Rand) {
	for n := 0; !c.stopping.Load(); n++ {
		ticket := wire.Ticket{ID: fmt.Sprint("w", worker, "-", n), User: fmt.Sprint("u", worker)}
		if !l.onlyPoolCap {
			ticket.User, ticket.Model = fmt.Sprint("u", worker%5), fmt.Sprint("m", random.IntN(4))
		}
		holder := c.newJob(l, random.IntN(len(c.replicas)), ticket)
		if !holder.acquire() {
			return
		}
		if slow := worker%8 == 0; slow || c.keepingSlots.Load() {
			c.background.Go(holder.renewUntilReleased)
			time.Sleep(time.Duration(count(slow)*random.IntN(2000)) * time.Millisecond)
			for c.keepingSlots.Load() && c.t.Context().Err() == nil {
				time.Sleep(20 * time.Millisecond)
			}
		}
		holder.release()
	}
}

// deal injects a fault, a third of the time while one replica's path to Redis is flaky
// too. Half the time holders keep their slots until the pause is over: the pools are then full in
// the ledgers, where a single wrong grant shows.
func (c *chaos) deal(inject func(*chaos)) {
	if c.random.IntN(2) == 0 {
		c.keepingSlots.Store(true)
		c.sleepUpTo(200 * time.Millisecond)
	}
	if c.random.IntN(3) == 0 {
		c.anyProxy().set([]fault{lostReplies, lostMessages}[c.random.IntN(2)])
	}
	inject(c)
	for _, l := range c.ledgers {
		c.until("the pause is over", func() bool {
			p := c.listing(c.replicas[0], l.pool)
			return p.Name != "" && !p.Recovering
		})
	}
	setAll(c.proxies, healthy)
	c.keepingSlots.Store(false)
	c.everyPoolGrants()
}

func (c *chaos) everyPoolGrants() {
	for _, l := range c.ledgers {
		from := l.grantCount()
		c.until("pool "+l.pool+" grants again", func() bool { return l.grantCount() > from })
	}
}

func (c *chaos) grants() (sum int) {
	for _, l := range c.ledgers {
		sum += l.grantCount()
	}
	return sum
}

// takeWholeCaps holds every slot at once, and then leaves the pools empty.
func (c *chaos) takeWholeCaps(when string) {
	var holders []*job
	var granted atomic.Int64
	for _, l := range c.ledgers {
		for i := range l.cap {
			holder := c.newJob(l, i, ticketOf(fmt.Sprint(when, i)))
			holders = append(holders, holder)
			c.background.Go(func() {
				granted.Add(int64(count(holder.acquire())))
				holder.renewUntilReleased()
			})
		}
	}
	c.until("every slot is held "+when+" the faults", func() bool { return int(granted.Load()) == len(holders) })
	for _, holder := range holders {
		holder.release()
	}
	c.background.Wait()
}
