package redisgate_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"capsvc/internal/redistest"
	"capsvc/redisgate"
	"capsvc/wire"
)

func TestUnusedPoolsGiveWayAndLeaveLittleBehind(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	three := func(c *redisgate.Config) { c.MaxPools = 3 }
	a, b := open(t, server.URL(), three), open(t, server.URL(), three)
	a.want(a.Acquire, "holder", "", wire.Held)
	if _, err := a.Set(t.Context(), "configured", wire.Settings{Cap: wire.To(2)}); err != nil {
		t.Fatal(err)
	}
	for i := range 20 {
		ticket := wire.Ticket{Pool: fmt.Sprint("job-", i), ID: "x"}
		// The other replica may be looking at the last job's pool just then.
		redistest.Until(t, "the job has a slot", func() bool {
			got, _ := a.Acquire(t.Context(), ticket, redisgate.AnyTicket)
			return got.State == wire.Held
		})
		if _, err := a.release(t.Context(), ticket, redisgate.AnyTicket); err != nil {
			t.Fatal(err)
		}
	}
	client := redis.NewClient(&redis.Options{Addr: server.Addr})
	defer client.Close()
	redistest.Until(t, "both replicas list three pools, and the others keep only a record that expires", func() bool {
		ofA, _ := a.Slots(t.Context(), "", 0)
		ofB, _ := b.Slots(t.Context(), "", 0)
		lasting, withUsage := 0, 0
		for _, key := range client.Keys(t.Context(), "capsvc:{job-*").Val() {
			if strings.HasSuffix(key, ":usage") {
				withUsage++
			} else if client.TTL(t.Context(), key).Val() < 0 {
				lasting++
			}
		}
		const keysOfOnePool = 3
		return len(ofA.Pools) == 3 && len(ofB.Pools) == 3 && ofB.Pools[0].Cap == 2 && ofB.Pools[2].Held == 1 && lasting <= 2*keysOfOnePool && withUsage <= 3+2
	})
	if got := b.usage("p"); got.Grants != 1 {
		t.Errorf("the jobs' pools pushed out the usage of a real one: %+v", got)
	}
}

func TestAReplicaRestoresTheSettingsThatAnotherStoredAndRedisLost(t *testing.T) {
	server := redistest.Start(t)
	a, b := open(t, server.URL(), nil), open(t, server.URL(), nil)
	a.set(wire.Settings{Cap: wire.To(7), Models: wire.To(wire.ModelCaps{"m": new(2)}), Paused: wire.To(true)})
	b.pool()
	a.Close()
	server.Restart()
	redistest.Until(t, "Redis is used again", func() bool { _, err := b.Slots(t.Context(), "p", 0); return err == nil })
	if p := b.pool(); p.Cap != 7 || p.Models[0].Cap != 2 || !p.Paused {
		t.Errorf("pool = %+v", p)
	}
}

func TestTheEmbeddedStoreKeepsSettingsInItsFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "new folder", "state.json")
	keep := func(c *redisgate.Config) { c.StateFile = file }
	// The first is never closed, as in a crash.
	open(t, redisgate.Embedded, keep).set(wire.Settings{Cap: wire.To(7), Models: wire.To(wire.ModelCaps{"m": new(2)})})
	second := open(t, redisgate.Embedded, keep)
	if p := second.pool(); p.Cap != 7 || p.Models[0].Cap != 2 || p.Source["cap"] != wire.FromStore {
		t.Errorf("pool = %+v", p)
	}
	second.set(wire.Settings{Cap: wire.Setting[int]{Given: true}})
	if p := open(t, redisgate.Embedded, keep).pool(); p.Cap != 1 || p.Models[0].Cap != 2 {
		t.Errorf("pool = %+v", p)
	}
}

func TestAStateFileThatCannotBeReadStopsTheStartAndIsLeftAlone(t *testing.T) {
	for text, cause := range map[string]string{
		`{"format":1,"pools":{"p":`: "unexpected end",
		`{"format":9}`:              "format 9",
		`{"format":1,"pools":{"p":{"settings":{"cap":-1}}}}`: `cap of "p"`,
	} {
		cfg := redisgate.DefaultConfig()
		cfg.StateFile = filepath.Join(t.TempDir(), "state.json")
		if err := os.WriteFile(cfg.StateFile, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := redisgate.Open(t.Context(), cfg)
		if after, _ := os.ReadFile(cfg.StateFile); !strings.Contains(fmt.Sprint(err), cause) || string(after) != text {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestSetSaysSoWhenItCannotBeSaved(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "folder")
	g := open(t, redisgate.Embedded, func(c *redisgate.Config) { c.StateFile = filepath.Join(folder, "state.json") })
	if err := os.WriteFile(folder, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := g.Set(t.Context(), "p", wire.Settings{Cap: wire.To(7)}); !strings.Contains(fmt.Sprint(err), "--state-file") {
		t.Errorf("Set = %v", err)
	}
}

func TestOnlyAPoolThatHadTicketsWaitsForItsClientsAfterADirectRestart(t *testing.T) {
	file := filepath.Join(t.TempDir(), "state.json")
	const pause = 200 * time.Millisecond
	restart := func() gate {
		g := open(t, redisgate.Embedded, func(c *redisgate.Config) { c.StateFile, c.Direct, c.Recovery = file, true, pause })
		time.Sleep(pause)
		return g
	}
	g := restart()
	g.want(g.Acquire, "finished", "", wire.Held)
	g.want(g.release, "finished", "", wire.Released)
	g.Close()
	g = restart()
	g.want(g.Acquire, "running", "", wire.Held)
	g.Close()
	g = restart()
	g.want(g.Acquire, "newcomer", "", wire.Waiting)
}

func TestAPoolThatCannotBeReadLeavesTheOthersListed(t *testing.T) {
	server := redistest.Start(t)
	client := redis.NewClient(&redis.Options{Addr: server.Addr})
	defer client.Close()
	client.MSet(t.Context(), "capsvc:{later}:record", `{"format":999}`, "capsvc:{garbled}:record", "{", "capsvc:{typed}:tickets", "text")
	client.SAdd(t.Context(), "capsvc:pools", "later", "garbled", "typed")
	g := open(t, server.URL(), nil)
	g.want(g.Acquire, "holder", "", wire.Held)
	slots, err := g.Slots(t.Context(), "", 10)
	if err != nil || g.Ready(t.Context()) != nil {
		t.Fatal(err, g.Ready(t.Context()))
	}
	for i, want := range []string{"damaged", "upgrade capsvc", "", "damaged"} {
		if p := slots.Pools[i]; !strings.Contains(p.Problem, want) || (want == "") != (p.Held == 1) {
			t.Errorf("%+v", p)
		}
	}
}
