package redisgate_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"capsvc/internal/redistest"
	"capsvc/redisgate"
	"capsvc/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A gate is a Gate with shorthand for one pool, "p", of cap 1.
type gate struct {
	*redisgate.Gate
	t *testing.T
}

func open(t *testing.T, address string, adjust func(*redisgate.Config)) gate {
	cfg := redisgate.DefaultConfig()
	cfg.Redis, cfg.Defaults.Cap, cfg.Recovery, cfg.Grace, cfg.Log = address, wire.To(1), 0, 100*time.Millisecond, slog.New(slog.DiscardHandler)
	cfg.Lease = 10 * time.Minute // so that no test passes because a wait or a lease ran out
	if adjust != nil {
		adjust(&cfg)
	}
	g, err := redisgate.Open(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { g.Close() })
	return gate{g, t}
}

// eachSetup gives two ways into one pool: the same Gate twice, or two replicas.
func eachSetup(t *testing.T, adjust func(*redisgate.Config), test func(t *testing.T, a, b gate)) {
	t.Run("embedded", func(t *testing.T) {
		g := open(t, redisgate.Embedded, adjust)
		test(t, g, g)
	})
	t.Run("redis", func(t *testing.T) {
		g := open(t, redistest.Start(t).URL(), adjust)
		test(t, g, g)
	})
	t.Run("two replicas", func(t *testing.T) {
		url := redistest.Start(t).URL()
		test(t, open(t, url, adjust), open(t, url, adjust))
	})
}

type method func(context.Context, wire.Ticket, redisgate.Scope) (wire.Status, error)

func (g gate) release(ctx context.Context, t wire.Ticket, scope redisgate.Scope) (wire.Status, error) {
	return g.Release(ctx, wire.Release{Ticket: t}, scope)
}

// want calls at once, and checks the state that comes back.
func (g gate) want(call method, id, user, state string) wire.Status {
	g.t.Helper()
	status, err := call(g.t.Context(), wire.Ticket{Pool: "p", ID: id, User: user}, redisgate.AnyTicket)
	if err != nil || status.State != state {
		g.t.Fatalf("%s: got %+v, %v; want %s", id, status, err, state)
	}
	return status
}

// park returns once the call is parked, with a function that waits for its outcome.
func (g gate) park(ctx context.Context, call method, id string) func() wire.Status {
	before, outcome := g.Parked(), make(chan wire.Status, 1)
	go func() {
		status, _ := call(ctx, wire.Ticket{Pool: "p", ID: id, WaitMS: 300_000}, redisgate.AnyTicket)
		outcome <- status
	}()
	redistest.Until(g.t, id+" is parked", func() bool { return g.Parked() > before })
	return func() wire.Status {
		redistest.Until(g.t, id+" is answered", func() bool { return len(outcome) > 0 })
		return <-outcome
	}
}

func (g gate) pool() wire.Pool {
	g.t.Helper()
	slots, err := g.Slots(g.t.Context(), "p", 100)
	if err != nil || len(slots.Pools) != 1 {
		g.t.Fatalf("Slots = %+v, %v", slots, err)
	}
	return slots.Pools[0]
}

func (g gate) set(patch wire.Settings) {
	if _, err := g.Set(g.t.Context(), "p", patch); err != nil {
		g.t.Fatal(err)
	}
}

func code(err error) string {
	if refusal, ok := errors.AsType[*wire.Error](err); ok {
		return refusal.Code
	}
	return fmt.Sprint(err)
}

func TestReleaseWakesTheFirstParkedWaiter(t *testing.T) {
	eachSetup(t, nil, func(t *testing.T, a, b gate) {
		a.want(a.Acquire, "holder", "", wire.Held)
		first := b.park(t.Context(), b.Acquire, "first")
		a.park(t.Context(), a.Acquire, "second")
		a.want(a.release, "holder", "", wire.Released)
		if got := first(); got.State != wire.Held || got.Place == 0 || got.LeaseMS != 600_000 {
			t.Errorf("first = %+v", got)
		}
		if p := a.pool(); p.Held != 1 || p.Queue[0].ID != "second" {
			t.Errorf("pool = %+v", p)
		}
	})
}

func TestWaitEndsAtHalfTheLeaseWithPositionAndReason(t *testing.T) {
	t.Parallel()
	eachSetup(t, func(c *redisgate.Config) { c.Lease = 2 * time.Second }, func(t *testing.T, a, b gate) {
		a.set(wire.Settings{Paused: wire.To(true)})
		got := b.park(t.Context(), b.Acquire, "waiter")()
		if got.State != wire.Waiting || got.Position != 1 || got.Reason != wire.Paused {
			t.Errorf("got %+v", got)
		}
	})
}

func TestLapsedLeaseFreesTheSlotWithNoOtherTraffic(t *testing.T) {
	url := redistest.Start(t).URL()
	brief, patient := open(t, url, func(c *redisgate.Config) { c.Lease = time.Second }), open(t, url, nil)
	brief.want(brief.Acquire, "holder", "", wire.Held)
	brief.Close()
	status, err := patient.Acquire(t.Context(), wire.Ticket{Pool: "p", ID: "waiter", WaitMS: 30_000}, redisgate.AnyTicket)
	if recent := patient.pool().Recent; err != nil || status.State != wire.Held || recent[0].Reason != wire.Lapsed {
		t.Errorf("got %+v, %v, after %+v", status, err, recent)
	}
	patient.want(patient.Acquire, "holder", "", wire.Waiting) // it left no marker
}

func TestHangUpCutsTheLease(t *testing.T) {
	eachSetup(t, nil, func(t *testing.T, a, b gate) {
		a.want(a.Acquire, "holder", "", wire.Held)
		ctx, hangUp := context.WithCancel(t.Context())
		a.park(ctx, a.Renew, "holder")
		waiter := b.park(t.Context(), b.Acquire, "waiter")
		hangUp()
		if got := waiter(); got.State != wire.Held {
			t.Errorf("waiter = %+v", got)
		}
	})
}

// outliveGrace returns once a lease that is cut now has lapsed.
func (g gate) outliveGrace() {
	ctx, hangUp := context.WithCancel(g.t.Context())
	g.park(ctx, g.Acquire, "canary")
	hangUp()
	redistest.Until(g.t, "the canary lapses", func() bool {
		recent := g.pool().Recent
		return len(recent) > 0 && recent[0].ID == "canary"
	})
}

func TestNewerCallWinsOverTheCut(t *testing.T) {
	eachSetup(t, nil, func(t *testing.T, a, b gate) {
		a.want(a.Acquire, "holder", "", wire.Held)
		ctx, hangUp := context.WithCancel(t.Context())
		a.park(ctx, a.Renew, "holder")
		b.want(b.Renew, "holder", "", wire.Held)
		hangUp()
		redistest.Until(t, "the hang-up is seen", func() bool { return a.Parked() == 0 })
		a.outliveGrace()
		if p := a.pool(); p.Held != 1 || len(p.Recent) != 1 {
			t.Errorf("pool = %+v", p)
		}
	})
}

func TestDrainAnswersParkedCallsAndCutsNothing(t *testing.T) {
	url := redistest.Start(t).URL()
	a, b := open(t, url, nil), open(t, url, nil)
	a.want(a.Acquire, "holder", "", wire.Held)
	ctx, hangUp := context.WithCancel(t.Context())
	holder, waiter := a.park(t.Context(), a.Renew, "holder"), a.park(t.Context(), a.Acquire, "waiter")
	a.park(ctx, a.Acquire, "leaver")
	a.Drain()
	hangUp()
	if h, w := holder(), waiter(); h.State != wire.Held || w.Position != 1 {
		t.Errorf("holder = %+v, waiter = %+v", h, w)
	}
	b.outliveGrace()
	if p := b.pool(); p.Held != 1 || p.Waiting != 2 {
		t.Errorf("pool = %+v", p)
	}
}

func TestAdoptionAnswersAtOnceAndSaysOverUntilItFits(t *testing.T) {
	eachSetup(t, nil, func(t *testing.T, a, b gate) {
		a.want(a.Acquire, "holder", "", wire.Held)
		got, err := b.Renew(t.Context(), wire.Ticket{Pool: "p", ID: "stray", WaitMS: 300_000}, redisgate.AnyTicket)
		if err != nil || !got.Over || a.want(a.Renew, "holder", "", wire.Held).Over || !b.want(b.Renew, "stray", "", wire.Held).Over {
			t.Fatalf("got %+v, %v", got, err)
		}
		a.want(a.release, "holder", "", wire.Released)
		if b.want(b.Renew, "stray", "", wire.Held).Over {
			t.Error("still over")
		}
	})
}

func TestAWaiterThatIsReleasedWhileParkedIsToldItsPlace(t *testing.T) {
	eachSetup(t, nil, func(t *testing.T, a, b gate) {
		a.want(a.Acquire, "holder", "", wire.Held)
		place := a.want(a.Acquire, "waiter", "", wire.Waiting).Place
		waiter := a.park(t.Context(), a.Acquire, "waiter")
		b.want(b.release, "waiter", "", wire.Ended)
		if got := waiter(); got != (wire.Status{State: wire.Ended, Reason: wire.Cancelled, Place: place}) {
			t.Errorf("got %+v, want the place %d", got, place)
		}
	})
}

func TestEvictionReachesParkedCalls(t *testing.T) {
	eachSetup(t, nil, func(t *testing.T, a, b gate) {
		a.want(a.Acquire, "holder", "", wire.Held)
		holder, waiter := a.park(t.Context(), a.Renew, "holder"), a.park(t.Context(), a.Acquire, "waiter")
		for i := range 250 {
			a.want(a.Acquire, fmt.Sprint(i), "", wire.Waiting)
		}
		a.want(a.Acquire, "bystander", "other", wire.Waiting)
		if n, _, err := b.Evict(t.Context(), wire.Eviction{Pool: " P ", User: "anonymous"}); n != 252 || err != nil {
			t.Fatalf("Evict = %d, %v", n, err)
		}
		if want := (wire.Status{State: wire.Ended, Reason: wire.Evicted}); holder() != want || waiter() != want {
			t.Error("a parked call was not told")
		}
		a.want(a.Acquire, "bystander", "other", wire.Held)
	})
}

func TestStoredSettingsWinOverFlagsAndRaisingGrantsAtOnce(t *testing.T) {
	eachSetup(t, nil, func(t *testing.T, a, b gate) {
		a.want(a.Acquire, "holder", "", wire.Held)
		waiter := a.park(t.Context(), a.Acquire, "waiter")
		b.set(wire.Settings{Cap: wire.To(2)})
		if got, p := waiter(), a.pool(); got.State != wire.Held || p.Cap != 2 || p.Source["cap"] != wire.FromStore {
			t.Errorf("waiter = %+v in %+v", got, p)
		}
		b.set(wire.Settings{Cap: wire.Setting[int]{Given: true}})
		if p := a.pool(); p.Cap != 1 || p.Held != 2 || p.Source["cap"] != wire.FromFlag {
			t.Errorf("pool = %+v", p)
		}
	})
}

func TestFairOrderPutsATeammateNext(t *testing.T) {
	eachSetup(t, func(c *redisgate.Config) { c.Defaults.Order = wire.To("Fair") }, func(t *testing.T, a, b gate) {
		a.want(a.Acquire, "holder", "busy", wire.Held)
		for i := range 30 {
			if got := a.want(a.Acquire, fmt.Sprint(i), "busy", wire.Waiting); got.Position != i+1 {
				t.Fatalf("ticket %d = %+v", i, got)
			}
		}
		got := b.want(b.Acquire, "late", "teammate", wire.Waiting)
		slots, _ := a.Slots(t.Context(), "p", 3)
		if queue := slots.Pools[0].Queue; got.Position != 1 || len(queue) != 3 || queue[0].ID != "late" || queue[2].Position != 3 {
			t.Errorf("got %+v in %+v", got, queue)
		}
		a.want(a.release, "holder", "", wire.Released)
		b.want(b.Acquire, "late", "teammate", wire.Held)
	})
}

func TestCapHoldsUnderContention(t *testing.T) {
	eachSetup(t, func(c *redisgate.Config) { c.Defaults.Cap = wire.To(3) }, func(t *testing.T, a, b gate) {
		var running atomic.Int32
		var workers sync.WaitGroup
		for w := range 20 {
			workers.Go(func() {
				g := []gate{a, b}[w%2]
				for i := range 15 {
					ticket := wire.Ticket{Pool: "p", ID: fmt.Sprint(w, "-", i), User: fmt.Sprint(w % 5), WaitMS: 60_000}
					status, err := g.Acquire(t.Context(), ticket, redisgate.OwnTickets)
					if n := running.Add(1); err != nil || status.State != wire.Held || n > 3 {
						t.Errorf("got %+v, %v with %d running", status, err, n)
					}
					time.Sleep(time.Millisecond)
					running.Add(-1)
					if _, err := g.release(t.Context(), ticket, redisgate.OwnTickets); err != nil {
						t.Error(err)
					}
				}
			})
		}
		workers.Wait()
		if p := a.pool(); p.Held+p.Waiting != 0 {
			t.Errorf("pool = %+v", p)
		}
	})
}

func TestLimitsRefuseOnlyWhatIsNew(t *testing.T) {
	limits := func(c *redisgate.Config) { c.MaxPools, c.MaxTickets, c.MaxUserTickets = 1, 3, 2 }
	eachSetup(t, limits, func(t *testing.T, a, _ gate) {
		refused := func(flag string, ticket wire.Ticket) {
			if _, err := a.Acquire(t.Context(), ticket, redisgate.AnyTicket); code(err) != wire.Limit || !strings.Contains(err.Error(), flag) {
				t.Errorf("%+v: %v", ticket, err)
			}
		}
		a.want(a.Acquire, "1", "u", wire.Held)
		a.want(a.Acquire, "2", "u", wire.Waiting)
		refused("--max-user-tickets", wire.Ticket{Pool: "p", ID: "3", User: "u"})
		a.want(a.Acquire, "3", "v", wire.Waiting)
		refused("--max-tickets", wire.Ticket{Pool: "p", ID: "4", User: "w"})
		refused("--max-pools", wire.Ticket{Pool: "q", ID: "1"})
		a.want(a.Acquire, "2", "u", wire.Waiting)
		a.want(a.Renew, "running", "u", wire.Held)
		if got, err := a.Renew(t.Context(), wire.Ticket{Pool: "q", ID: "running"}, redisgate.AnyTicket); got.State != wire.Held {
			t.Errorf("running work in a pool past the limit: %+v, %v", got, err)
		}
	})
}

func TestStoredModelCapsAreLimited(t *testing.T) {
	g := open(t, redistest.Start(t).URL(), nil)
	for i := range 101 {
		_, err := g.Set(t.Context(), "p", wire.Settings{Models: wire.To(wire.ModelCaps{fmt.Sprint(i): new(1)})})
		if (code(err) == wire.Limit) != (i == 100) {
			t.Fatalf("model %d: %v", i, err)
		}
	}
}

func TestCapsFromConfigApplyWhateverTheirCase(t *testing.T) {
	caps := func(c *redisgate.Config) {
		c.Pools = map[string]wire.Settings{" P ": {Cap: wire.To(5), Models: wire.To(wire.ModelCaps{" Org/Big": new(1)})}}
		c.MaxUserCap = 3
	}
	eachSetup(t, caps, func(t *testing.T, a, _ gate) {
		for i, want := range []struct{ model, reason string }{{"org/BIG", ""}, {"org/big ", wire.ModelFull}, {"", ""}, {"", ""}, {"", wire.UserCap}} {
			got, err := a.Acquire(t.Context(), wire.Ticket{Pool: "P", ID: fmt.Sprint(i), Model: want.model, UserCap: 99}, redisgate.AnyTicket)
			if err != nil || got.Reason != want.reason || got.Held != got.Cap {
				t.Errorf("ticket %d = %+v, %v", i, got, err)
			}
		}
	})
}

func TestParkedCallsRegisterAgainInOrderWhenRedisForgets(t *testing.T) {
	server := redistest.Start(t)
	g := open(t, server.URL(), func(c *redisgate.Config) { c.Recovery = time.Second })
	g.want(g.Renew, "holder", "", wire.Held)
	holder := g.park(t.Context(), g.Renew, "holder")
	for i := range 20 {
		g.park(t.Context(), g.Acquire, fmt.Sprint(i))
	}
	client := redis.NewClient(&redis.Options{Addr: server.Addr})
	defer client.Close()
	client.FlushAll(t.Context())
	if got := holder(); got.State != wire.Held || got.Over {
		t.Errorf("holder = %+v", got)
	}
	redistest.Until(t, "all are back", func() bool { p := g.pool(); return p.Waiting == 20 && !p.Recovering })
	for i, e := range g.pool().Queue {
		if e.ID != fmt.Sprint(i) {
			t.Errorf("position %d is %s", i+1, e.ID)
		}
	}
}

func TestParkedCallsAreLimitedButAHolderIsStillAnswered(t *testing.T) {
	if testing.Short() {
		t.Skip("it parks 50,000 calls")
	}
	g := open(t, redistest.Start(t).URL(), nil)
	g.want(g.Acquire, "holder", "", wire.Held)
	var waiters sync.WaitGroup
	defer waiters.Wait()
	defer g.Close()
	const limit = 50_000
	for i := range limit {
		ticket := wire.Ticket{Pool: "p", ID: fmt.Sprint(i), User: fmt.Sprint(i % 5), WaitMS: 300_000}
		waiters.Go(func() { _, _ = g.Acquire(t.Context(), ticket, redisgate.AnyTicket) })
		if i%5000 == 4999 {
			redistest.Until(t, "they are parked", func() bool { return g.Parked() == int64(i+1) })
		}
	}
	if _, err := g.Acquire(t.Context(), wire.Ticket{Pool: "p", ID: "more", WaitMS: 300_000}, redisgate.AnyTicket); code(err) != wire.Limit {
		t.Errorf("one more waiter: %v", err)
	}
	if got, err := g.Renew(t.Context(), wire.Ticket{Pool: "p", ID: "holder", WaitMS: 300_000}, redisgate.AnyTicket); got.State != wire.Held {
		t.Errorf("the holder's renew: %+v, %v", got, err)
	}
}
