package redisgate

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"capsvc/wire"
)

// These tests are of rules that take minutes or thousands of tickets, so they set the clock.

func eachRig(t *testing.T, test func(t *testing.T, r *rig)) {
	eachStore(t, func(t *testing.T, address string) {
		cfg := DefaultConfig()
		cfg.Cap, cfg.Recovery = 1, 500*time.Millisecond
		r := newRig(t, address, "p", cfg)
		r.run()
		r.now += cfg.Recovery.Milliseconds()
		r.run()
		test(t, r)
	})
}

func (r *rig) acquire(id, user string) wire.Status {
	status, _ := parseStatus(r.run(claimCall("acquire", "x", wire.Ticket{ID: id, User: user, UserCap: 2})).answers[0])
	return status
}

func releaseCall(id string) *call { return &call{op: "release", args: []any{id, ""}} }

// fill queues n tickets of seven users.
func (r *rig) fill(n int) {
	var calls []*call
	for i := range n {
		c := claimCall("acquire", "x", wire.Ticket{ID: fmt.Sprint("t", i), User: fmt.Sprint("u", i%7), UserCap: 2})
		c.claim.parksWhile = wire.Waiting
		calls = append(calls, c)
	}
	for batch := range slices.Chunk(calls, maxBatch) {
		r.run(batch...)
	}
}

// catchUp runs the script for as long as it asks to be, and returns the number of runs.
func (r *rig) catchUp() (runs int) {
	for runs = 1; r.run().activity == behind; runs++ {
	}
	return runs
}

func TestMarkerLastsTenMinutes(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.now += 9 * 60_000
		r.run(releaseCall("a"))
		r.now += 10*60_000 - 1
		r.run()
		if got := r.acquire("a", "u"); got.State != wire.Ended {
			t.Errorf("just before ten minutes: %+v", got)
		}
		r.now++
		if got := r.acquire("a", "u"); got.State != wire.Held {
			t.Errorf("after ten minutes: %+v", got)
		}
	})
}

func TestMarkersAreBoundedInNumber(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		for batch := range 55 {
			var calls []*call
			for i := range 1000 {
				calls = append(calls, releaseCall(fmt.Sprint(batch, "-", i)))
			}
			r.run(calls...)
		}
		kept := r.redis.HLen(t.Context(), r.key("markers")).Val() + r.redis.HLen(t.Context(), r.key("old-markers")).Val()
		if kept < 25_000 || kept > 50_000 {
			t.Errorf("%d markers are kept", kept)
		}
	})
}

func TestIdlePoolKeepsOnlyItsRecordAndPaysNoPause(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.acquire("a", "u")
		r.run(releaseCall("a"))
		var last reply
		for range 7 {
			r.now += 10 * 60_000
			last = r.run()
		}
		if keys := r.keysInUse(); last.activity != retired || !slices.Equal(keys, []string{"record"}) {
			t.Errorf("the pool is %s, with keys %v", last.activity, keys)
		}
		if got := r.acquire("b", "u"); got.State != wire.Held {
			t.Errorf("acquire = %+v", got)
		}
	})
}

func TestPoolWithStoredSettingsNeverRetires(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.run(setCall(wire.Patch{Paused: wire.To(true)}))
		r.now += 24 * time.Hour.Milliseconds()
		if r.run().activity == retired || !r.list().Paused {
			t.Error("the pool forgot that it was paused")
		}
	})
}

func TestManyLapsesAreSpreadOverRunsAndNoneIsGranted(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.fill(500)
		for range 29 {
			r.now += 1000
			r.run()
		}
		r.now += 1000
		for runs := 1; ; runs++ {
			reply := r.run()
			if strings.Contains(reply.events, Granted) {
				t.Fatal("a lapsed ticket was granted")
			}
			if reply.activity != behind {
				if p := r.list(); runs < 3 || p.Held+p.Waiting != 0 || len(p.Recent) != 20 {
					t.Errorf("after %d runs: %+v", runs, p)
				}
				return
			}
		}
	})
}

func TestLongQueueSurvivesLosingAnyKeyButItsTickets(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		r.fill(300)
		want := summarize(r.list()).Queue
		for _, name := range []string{"record", "leases", "holders", "queue", "lanes", "ready", "users"} {
			r.redis.Del(t.Context(), r.key(name))
			r.catchUp()
			if p := r.list(); p.Held != 1 || !slices.Equal(summarize(p).Queue, want) {
				t.Errorf("without %s: %d held, %d waiting", name, p.Held, p.Waiting)
			}
		}
		r.redis.Del(t.Context(), r.key("tickets"))
		if p := r.list(); p.Held+p.Waiting != 0 || !p.Recovering {
			t.Errorf("without tickets: %+v", p)
		}
	})
}

func TestReplicasThatDisagreeKeepTheOldOrderUntilItsLastOneGoes(t *testing.T) {
	eachRig(t, func(t *testing.T, old *rig) {
		old.fill(3)
		fair := *old
		fair.target.flags = strings.Replace(old.target.flags, wire.FIFO, wire.Fair, 1)
		for range 5 {
			old.now += 500
			old.run()
			if fair.now = old.now + 250; fair.list().Order != wire.FIFO {
				t.Fatal("the order changed while an old replica ran")
			}
		}
		if fair.now += 900; fair.list().Order != wire.Fair {
			t.Error("the order did not change")
		}
	})
}

func TestLaterFormatIsRefusedAndLeftAlone(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		const record = `{"format":2}`
		r.redis.Set(t.Context(), r.key("record"), record, 0)
		_, err := r.try(releaseCall("a"))
		if err == nil || !strings.Contains(err.Error(), "upgrade capsvc") || r.redis.Get(t.Context(), r.key("record")).Val() != record {
			t.Errorf("err = %v", err)
		}
	})
}

// What a release has stored must open in every later one. Add a migration rather than change this.
func TestFormatOneOpens(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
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
		r.run(setCall(wire.Patch{Paused: wire.To(false)}))
		if b, c := r.acquire("b", "u"), r.acquire("c", "u"); b.State != wire.Held || c.Reason != wire.Evicted {
			t.Errorf("b = %+v, c = %+v", b, c)
		}
		r.run(releaseCall("a"), releaseCall("b"))
		if keys := r.keysInUse(); !slices.Equal(keys, []string{"record", "markers", "served", "recent"}) {
			t.Errorf("keys = %v", keys)
		}
	})
}
