package redisgate

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"capsvc/wire"
)

// These tests are of rules that take minutes or thousands of tickets, so they set the clock.

func TestMarkerLastsTenMinutes(t *testing.T) {
	eachClockedPool(t, func(t *testing.T, r *clockedPool) {
		r.now += 9 * 60_000
		r.execute(release("a"))
		r.now += 10*60_000 - 1
		r.execute()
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
	eachClockedPool(t, func(t *testing.T, r *clockedPool) {
		for batch := range 55 {
			var calls []*call
			for i := range 1000 {
				calls = append(calls, release(fmt.Sprint(batch, "-", i)))
			}
			r.execute(calls...)
		}
		kept := r.redis.HLen(t.Context(), r.key("markers")).Val() + r.redis.HLen(t.Context(), r.key("old-markers")).Val()
		if kept < 25_000 || kept > 50_000 {
			t.Errorf("%d markers are kept", kept)
		}
	})
}

func TestIdlePoolKeepsOnlyItsRecordAndPaysNoPause(t *testing.T) {
	eachClockedPool(t, func(t *testing.T, r *clockedPool) {
		r.acquire("a", "u")
		r.execute(release("a"))
		r.redis.Del(t.Context(), r.key("journal")) // as a Gate does within seconds
		var last reply
		for range 7 {
			r.now += 10 * 60_000
			last = r.execute()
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
	eachClockedPool(t, func(t *testing.T, r *clockedPool) {
		r.execute(setCall(wire.Settings{Paused: wire.To(true)}))
		r.now += 24 * time.Hour.Milliseconds()
		if r.execute().activity == retired || !r.list().Paused {
			t.Error("the pool forgot that it was paused")
		}
	})
}

func TestManyLapsesAreSpreadOverExecutionsAndNoneIsGranted(t *testing.T) {
	eachClockedPool(t, func(t *testing.T, r *clockedPool) {
		r.fill(500)
		for range 29 {
			r.now += 1000
			r.execute()
		}
		r.now += 1000
		for executions := 1; ; executions++ {
			reply := r.execute()
			if slices.ContainsFunc(reply.events, func(e event) bool { return e.kind == Granted }) {
				t.Fatal("a lapsed ticket was granted")
			}
			if reply.activity != behind {
				if p := r.list(); executions < 3 || p.Held+p.Waiting != 0 || len(p.Recent) != 20 {
					t.Errorf("after %d executions: %+v", executions, p)
				}
				return
			}
		}
	})
}

func TestLongQueueSurvivesLosingAnyKeyButItsTickets(t *testing.T) {
	eachClockedPool(t, func(t *testing.T, r *clockedPool) {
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
