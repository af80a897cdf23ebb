package redisgate_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"capsvc/internal/redistest"
	"capsvc/redisgate"
	"capsvc/wire"
)

// usage is a pool's in the last hour.
func (g gate) usage(pool string) wire.PoolUsage {
	g.t.Helper()
	report, err := g.Usage(g.t.Context(), pool, time.Hour, false)
	if err != nil || len(report.Pools) != 1 {
		g.t.Fatalf("usage = %+v, %v", report, err)
	}
	return report.Pools[0]
}

func TestEachGrantCountsOnceWhileReplicasAddUpSideBySide(t *testing.T) {
	eachSetup(t, func(c *redisgate.Config) { c.Defaults.Cap = wire.To(8) }, func(t *testing.T, a, b gate) {
		const each = 60
		var work sync.WaitGroup
		for i, pair := range [][2]gate{{a, b}, {b, a}, {a, a}, {b, b}} {
			work.Go(func() {
				for n := range each {
					id, user := fmt.Sprint(i, "-", n), fmt.Sprint("u", i)
					pair[0].want(pair[0].Acquire, id, user, wire.Held)
					pair[1].want(pair[1].Acquire, id, user, wire.Held)
					if n%3 == 0 {
						pair[0].usage("p")
					}
					pair[1].want(pair[1].release, id, user, wire.Released)
				}
			})
		}
		work.Wait()
		got := b.usage("p")
		if got.Grants != 4*each || len(got.Users) != 4 || got.Users[0].Grants != each {
			t.Errorf("usage = %+v", got)
		}
	})
}

func TestAHeldSlotCountsAsItGoesAndOnlyOnce(t *testing.T) {
	eachSetup(t, nil, func(t *testing.T, a, b gate) {
		start := time.Now()
		a.want(a.Acquire, "outer", "u", wire.Held)
		granted := time.Now()
		redistest.Until(t, "the holder's time shows", func() bool { return b.usage("p").HeldMS >= 100 })
		// A loan takes no second slot, and the borrower then inherits the first.
		if got, _ := b.Acquire(t.Context(), wire.Ticket{Pool: "p", ID: "inner", User: "u", Within: "outer"}, redisgate.AnyTicket); got.State != wire.Held {
			t.Fatalf("inner = %+v", got)
		}
		time.Sleep(100 * time.Millisecond)
		a.want(a.release, "outer", "u", wire.Released)
		least := time.Since(granted).Milliseconds() - 2
		b.want(b.release, "inner", "u", wire.Released)
		most := time.Since(start).Milliseconds() + 2
		if got := a.usage("p"); got.HeldMS < least || got.HeldMS > most || got.Grants != 1 || got.Users[0].HeldMS != got.HeldMS {
			t.Errorf("held for %d to %d ms, but usage = %+v", least, most, got)
		}
	})
}

func TestUsageHasTheQueueTheWaitsAndTheRefusals(t *testing.T) {
	eachSetup(t, func(c *redisgate.Config) { c.Defaults.Cap = wire.To(2) }, func(t *testing.T, a, b gate) {
		a.want(a.Acquire, "h1", "first", wire.Held)
		a.want(a.Acquire, "h2", "first", wire.Held)
		for i := range 40 {
			b.want(b.Acquire, fmt.Sprint(i), "later", wire.Waiting)
		}
		time.Sleep(50 * time.Millisecond)
		for _, id := range []string{"h1", "h1", "h2"} {
			if _, err := a.Release(t.Context(), wire.Release{Ticket: wire.Ticket{Pool: "p", ID: id}, Throttled: true}, redisgate.AnyTicket); err != nil {
				t.Fatal(err)
			}
		}
		if _, _, err := b.Evict(t.Context(), wire.Eviction{Pool: "p", User: "later"}); err != nil {
			t.Fatal(err)
		}
		got, peak := b.usage("p"), 0
		for _, step := range got.Series {
			peak = max(peak, step.PeakWaiting)
		}
		if last := got.Series[len(got.Series)-1]; got.Grants != 3 || got.Throttled != 2 || got.WaitP50MS != 0 || got.WaitP95MS < 47 || peak != 40 || last.Cap != 2 || last.Limit != 1 {
			t.Errorf("usage = %+v", got)
		}
	})
}

func TestAJournalThatADeadReplicaTookIsStillCounted(t *testing.T) {
	server := redistest.Start(t)
	g, client := open(t, server.URL(), nil), redis.NewClient(&redis.Options{Addr: server.Addr})
	defer client.Close()
	g.want(g.Acquire, "a", "", wire.Held)
	g.want(g.release, "a", "", wire.Released)
	client.Rename(t.Context(), "capsvc:{p}:journal", "capsvc:{p}:journal-taken")
	g.want(g.Acquire, "b", "", wire.Held)
	if got := g.usage("p"); got.Grants != 2 {
		t.Errorf("usage = %+v", got)
	}
}

func TestDamagedUsageStopsNoGrantAndHidesNoOtherPool(t *testing.T) {
	server := redistest.Start(t)
	g, client := open(t, server.URL(), nil), redis.NewClient(&redis.Options{Addr: server.Addr})
	defer client.Close()
	client.MSet(t.Context(), "capsvc:{p}:journal", "x", "capsvc:{p}:usage", "x")
	g.want(g.Acquire, "a", "", wire.Held)
	if _, err := g.Acquire(t.Context(), wire.Ticket{Pool: "q", ID: "a"}, redisgate.AnyTicket); err != nil {
		t.Fatal(err)
	}
	if got := g.usage(""); got.Name != "q" {
		t.Errorf("usage = %+v", got)
	}
	if _, err := g.Usage(t.Context(), "p", time.Hour, false); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("the damaged pool gives %v", err)
	}
}

func TestTheEmbeddedStoreKeepsUsageAndClientsOverARestart(t *testing.T) {
	folder := t.TempDir()
	withFile := func(c *redisgate.Config) { c.StateFile = filepath.Join(folder, "state.json") }
	g := open(t, redisgate.Embedded, withFile)
	g.want(g.Acquire, "a", "u", wire.Held)
	g.NoteClient(wire.Client{User: "u", Program: wire.Run, Version: "1"})
	time.Sleep(20 * time.Millisecond)
	if err := g.Close(); err != nil {
		t.Fatal(err)
	}
	g = open(t, redisgate.Embedded, withFile)
	g.want(g.Renew, "a", "u", wire.Held)
	if got := g.usage(""); got.Grants != 1 || got.HeldMS < 19 {
		t.Errorf("usage = %+v", got)
	}
	if clients, _ := g.Clients(t.Context()); len(clients) != 1 || clients[0].User != "u" || clients[0].AgoMS < 19 {
		t.Errorf("clients = %+v", clients)
	}
	g.Close()

	cfg, path := redisgate.DefaultConfig(), filepath.Join(folder, "state.usage.json")
	withFile(&cfg)
	if err := os.WriteFile(path, []byte(`{"format":1,"usa`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := redisgate.Open(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("a damaged file gives %v", err)
	}
}

func TestTheListOfClientsIsSharedAndBounded(t *testing.T) {
	eachSetup(t, nil, func(t *testing.T, a, b gate) {
		for round := range 2 {
			for i := range 3000 {
				a.NoteClient(wire.Client{User: fmt.Sprint(round, "-", i), Program: wire.OtherProgram})
			}
			_, _ = a.Clients(t.Context())
		}
		time.Sleep(20 * time.Millisecond)
		b.NoteClient(wire.Client{User: "latest", Program: wire.Opencode, Version: "0.2.0"})
		b.NoteClient(wire.Client{User: "tab\tinside", Program: wire.Opencode})
		clients, err := b.Clients(t.Context())
		if err != nil || len(clients) != 5000 || clients[0].User != "latest" || clients[0].Version != "0.2.0" {
			t.Errorf("%d clients, the first of them %+v: %v", len(clients), clients[:min(1, len(clients))], err)
		}
	})
}

func TestUsageCanBeReadFromAFullRedis(t *testing.T) {
	server := redistest.Start(t)
	g, client := open(t, server.URL(), nil), redis.NewClient(&redis.Options{Addr: server.Addr})
	defer client.Close()
	g.want(g.Acquire, "a", "", wire.Held)
	before := g.usage("p").HeldMS
	client.ConfigSet(t.Context(), "maxmemory", "1")
	redistest.Until(t, "the holder's time grows", func() bool { return g.usage("p").HeldMS > before })
}
