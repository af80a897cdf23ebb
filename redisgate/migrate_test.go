package redisgate

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"capsvc/wire"
)

// restoreRelease puts back a pool as a release left it, and sets the clock to just after.
// The file has the commands that recreate each key. Never edit one: add a migration instead.
func (r *clockedPool) restoreRelease(file string, stoppedAt int64) {
	text, err := os.ReadFile(file)
	var commands [][]any
	if err != nil || json.Unmarshal(text, &commands) != nil {
		r.t.Fatalf("cannot read %s: %v", file, err)
	}
	r.redis.FlushAll(r.t.Context())
	for _, command := range commands {
		if err := r.redis.Do(r.t.Context(), command...).Err(); err != nil {
			r.t.Fatal(err)
		}
	}
	r.now = stoppedAt + 1
}

// The file is what the binary of release 0.1.0 (commit 3a22b79) left in Redis.
func TestWhatTheFirstReleaseStoredOpensWhole(t *testing.T) {
	eachClockedPool(t, func(t *testing.T, r *clockedPool) {
		r.restoreRelease("testdata/format-1.json", 1798913890828)
		p := r.list()
		if p.Cap != 3 || p.Order != wire.Fair || !p.Paused || p.Source["cap"] != wire.FromStore || p.Source["order"] != wire.FromStore {
			t.Errorf("settings = %+v", p)
		}
		wantModels := []wire.Model{
			{Name: "m", Cap: 2, Source: wire.FromStore, Held: 2, Waiting: 5},
			{Name: "org/é", Cap: 1, Source: wire.FromStore, Held: 1},
		}
		wantFirst := wire.Entry{ID: "h1", User: "b", Model: "m", Label: "label of h1", AgeMS: 174, HeldMS: 174}
		if diff := cmp.Diff(
			[]any{wantModels, wantFirst, []string{"h1", "h2", "h3", "adopted"}, []string{"evicted", "released"}},
			[]any{p.Models, p.Holders[0], ids(p.Holders), ids(p.Recent)},
		); diff != "" {
			t.Error(diff)
		}
		for _, reason := range []string{wire.Released, wire.Evicted, wire.Cancelled} {
			if got := r.acquire(reason, "c"); got != finished(reason) {
				t.Errorf("the marker %s gives %+v", reason, got)
			}
		}
		if got := r.acquire("adopted", "d"); !got.Over || got.Place != 1798913890686499 {
			t.Errorf("adopted = %+v", got)
		}

		// This Redis is not the one that the pool was stored in, which costs a pause.
		for r.list().Recovering {
			r.now += 100
			r.acquire("a1", "a")
		}
		r.execute(setCall(wire.Settings{Paused: wire.To(false), Cap: wire.To(1)}))
		served := r.serveAll()
		// e was never served, and c was served before a.
		if want := []string{"e1", "c1", "a1", "c2", "a2"}; !slices.Equal(served[4:], want) {
			t.Errorf("served %v, want %v", served[4:], want)
		}
	})
}

func TestAHolderThatIsStuckOnAnOldReplicaKeepsItsSlotForFiveMinutes(t *testing.T) {
	eachClockedPool(t, func(t *testing.T, r *clockedPool) {
		r.restoreRelease("testdata/format-1.json", 1798913890828)
		r.ask("renew", wire.Ticket{ID: "h1"})
		r.now += 299_000
		if held := ids(r.list().Holders); !slices.Equal(held, []string{"h2", "h3", "adopted"}) {
			t.Errorf("holders = %v", held)
		}
		if r.now += 1000; r.list().Held != 0 {
			t.Error("they never lapse")
		}
	})
}

func TestLaterFormatIsRefusedAndLeftAlone(t *testing.T) {
	eachClockedPool(t, func(t *testing.T, r *clockedPool) {
		const record = `{"format":999}`
		r.redis.Set(t.Context(), r.key("record"), record, 0)
		_, err := r.try(release("a"))
		if err == nil || !strings.Contains(err.Error(), "upgrade capsvc") || r.redis.Get(t.Context(), r.key("record")).Val() != record {
			t.Errorf("err = %v", err)
		}
	})
}

// What a release has stored must open in every later one. Add a migration rather than change this.
func TestFormatOneOpens(t *testing.T) {
	eachClockedPool(t, func(t *testing.T, r *clockedPool) {
		const build, early, late = "1799999990000001", "1799999995000000", "1799999996000000"
		for _, command := range [][]any{
			{"SET", r.key("record"), `{"format":1,"stored":{"cap":3,"order":"fair","paused":true,"models":{"m":2}},"order":"fair",` +
				`"epoch":"1799999990000000","build":"` + build + `","stamp":"` + late + `","replid":"","rev":7,"keys":7,"held":1,"waiting":1,` +
				`"models":{"m":{"held":1,"waiting":1}},"marked":1,"rotated":1800000000000,"changed":1800000000000,` +
				`"swept":1800000000000,"agreed":1800000000000,"due":1800000020000}`},
			{"HSET", r.key("tickets"),
				"a", "held\t" + build + "\t" + early + "\t" + early + "\t" + early + "\t2\tx\tu\tm\tfirst",
				"b", "waiting\t" + build + "\t" + late + "\t" + late + "\t\t2\tx\tu\tm\tsecond"},
			{"ZADD", r.key("leases"), 1800000020000, "a", 1800000020000, "b"},
			{"ZADD", r.key("holders"), 0, "u\ta"},
			{"ZADD", r.key("queue"), 0, late + late + "\t2\tb"},
			{"ZADD", r.key("lanes"), 0, "u\tm\t" + late + late + "\t2\tb"},
			{"ZADD", r.key("ready"), 0, "m\t0000001" + early + late + late + "\t2\tb"},
			{"HSET", r.key("users"), "u", `[1,1,"` + early + `",{"m":"` + late + late + `\t2\tb"}]`},
			{"ZADD", r.key("served"), early, "u"},
			{"HSET", r.key("markers"), "c", "evicted\t1799999999000"},
			{"LPUSH", r.key("recent"), "evicted\t1799999999000\tc\tu\tm\tthird\t" + early + "\t"},
		} {
			if err := r.redis.Do(t.Context(), command...).Err(); err != nil {
				t.Fatal(err)
			}
		}
		p := r.list()
		if p.Cap != 3 || p.Order != wire.Fair || !p.Paused || p.Models[0].Cap != 2 ||
			p.Holders[0].Label != "first" || p.Queue[0].Label != "second" || p.Recent[0].WaitedMS != 4000 {
			t.Errorf("pool = %+v", p)
		}
		r.now += 500
		r.execute(setCall(wire.Settings{Paused: wire.To(false)}))
		if b, c := r.acquire("b", "u"), r.acquire("c", "u"); b.State != wire.Held || c.Reason != wire.Evicted {
			t.Errorf("b = %+v, c = %+v", b, c)
		}
		r.execute(release("a"), release("b"))
		if keys := r.keysInUse(); !slices.Equal(keys, []string{"record", "markers", "served", "recent", "journal"}) {
			t.Errorf("keys = %v", keys)
		}
	})
}
