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
	// chaosLease is short because a release that Redis forgets costs a slot for a lease.
	chaosLease     = 8 * time.Second
	chaosCap       = 12
	workersPerPool = 32
)

// chaos is three replicas under load. The first is never restarted, so that it shows leaks.
type chaos struct {
	*team
	random           *rand.Rand
	primary, standby *store
	proxies          []*proxy
	ledgers          []*ledger

	workers  sync.WaitGroup
	stopping atomic.Bool
	clinging atomic.Bool // while set, no holder releases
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
	var deck []int
	for n := 1; n <= wantFaults; n++ {
		if len(deck) == 0 {
			deck = c.random.Perm(len(chaosFaults))
		}
		f := chaosFaults[deck[0]]
		deck = deck[1:]
		t.Logf("seed %d, %4.0f s, %7d grants, fault %d: %s", seed, time.Since(began).Seconds(), c.grants(), n, f.name)
		c.strike(f.inject)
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
	c := &chaos{team: newTeam(t), random: rand.New(rand.NewPCG(seed, 0)), primary: startStore(t), standby: startStore(t)}
	t.Cleanup(c.workers.Wait)
	for range 3 {
		c.proxies = append(c.proxies, c.addBehindProxy(c.primary.Addr,
			"--lease", chaosLease.String(), "--cap", strconv.Itoa(chaosCap), "--user-cap", "4", "--pool", "mixed/m0=3"))
	}
	plain, mixed := newLedger(t, "plain"), newLedger(t, "mixed")
	mixed.oneLine, mixed.modelCaps = false, map[string]int{"m0": 3}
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
		if !l.oneLine {
			ticket.User, ticket.Model = fmt.Sprint("u", worker%5), fmt.Sprint("m", random.IntN(4))
		}
		holder := c.newClient(l, random.IntN(len(c.replicas)), ticket)
		if !holder.acquire() {
			return
		}
		if slow := worker%8 == 0; slow || c.clinging.Load() {
			c.clients.Go(holder.keep)
			time.Sleep(time.Duration(count(slow)*random.IntN(2000)) * time.Millisecond)
			for c.clinging.Load() && c.t.Context().Err() == nil {
				time.Sleep(20 * time.Millisecond)
			}
		}
		holder.release()
	}
}

// strike injects a fault, a third of the time while one replica's path to Redis is flaky
// too. Half the time holders cling until the pause is over: the pools are then full in
// the ledgers, where a single wrong grant shows.
func (c *chaos) strike(inject func(*chaos)) {
	if c.random.IntN(2) == 0 {
		c.clinging.Store(true)
		c.linger(200 * time.Millisecond)
	}
	if c.random.IntN(3) == 0 {
		c.anyProxy().set([]fault{lostReplies, lostNews}[c.random.IntN(2)])
	}
	inject(c)
	for _, l := range c.ledgers {
		c.until("the pause is over", func() bool {
			p := c.pool(c.replicas[0], l.pool)
			return p.Name != "" && !p.Recovering
		})
	}
	setAll(c.proxies, healthy)
	c.clinging.Store(false)
	c.everyPoolGrants()
}

func (c *chaos) everyPoolGrants() {
	for _, l := range c.ledgers {
		from := l.granted()
		c.until("pool "+l.pool+" grants again", func() bool { return l.granted() > from })
	}
}

func (c *chaos) grants() (sum int) {
	for _, l := range c.ledgers {
		sum += l.granted()
	}
	return sum
}

// takeWholeCaps holds every slot at once, and then leaves the pools empty.
func (c *chaos) takeWholeCaps(when string) {
	var holders []*client
	var granted atomic.Int64
	for _, l := range c.ledgers {
		for i := range l.cap {
			holder := c.newClient(l, i, ticketOf(fmt.Sprint(when, i)))
			holders = append(holders, holder)
			c.clients.Go(func() {
				granted.Add(int64(count(holder.acquire())))
				holder.keep()
			})
		}
	}
	c.until("every slot is held "+when+" the faults", func() bool { return int(granted.Load()) == len(holders) })
	for _, holder := range holders {
		holder.release()
	}
	c.clients.Wait()
}
