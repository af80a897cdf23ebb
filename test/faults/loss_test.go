package faults

import (
	"net/http"
	"slices"
	"testing"
	"time"
)

func TestScriptFlushChangesNothing(t *testing.T) {
	t.Parallel()
	redis := startStore(t)
	s := startTeam(t, "--redis", redis.URL()).fill("p")
	redis.do("script", "flush")
	s.carriesOn()
	for _, r := range s.replicas {
		if failed := s.metric(r, "capsvc_redis_errors_total"); failed > 0 {
			t.Errorf("%v calls to Redis failed", failed)
		}
	}
}

func TestFlushAllForgetsNoHolderAndNoPlace(t *testing.T) {
	t.Parallel()
	redis := startStore(t)
	s := startTeam(t, "--redis", redis.URL()).fill("p")
	redis.do("flushall")
	s.carriesOn()
}

func TestRedisRestartedEmptyForgetsNoHolderAndNoPlace(t *testing.T) {
	t.Parallel()
	for _, down := range []time.Duration{0, 10 * time.Second} {
		t.Run("down for "+down.String(), func(t *testing.T) {
			t.Parallel()
			redis := startStore(t)
			s := startTeam(t, "--redis", redis.URL()).fill("p")
			redis.Kill()
			time.Sleep(down)
			redis.Restart()
			s.carriesOn()
		})
	}
}

func TestRedisRestartedFromAnOldSnapshotAdoptsTheHoldersItMissed(t *testing.T) {
	t.Parallel()
	redis := startStore(t)
	tm := startTeam(t, "--redis", redis.URL())
	s := tm.fillAfter("p", func() { redis.do("save") })
	redis.Restart()
	s.carriesOn()
}

// The pause is for holders to come back, which they cannot while Redis is away again.
func TestAPauseThatRedisSleptThroughStartsAgain(t *testing.T) {
	t.Parallel()
	redis := startStore(t)
	tm := startTeam(t, "--redis", redis.URL())
	s := tm.newScene("p")
	holder := tm.newClient(s.ledger, 0, ticketOf("between-renews"))
	holder.acquire()

	redis.do("flushall")
	tm.until("the pool pauses", func() bool { return tm.pool(tm.replicas[0], "p").Recovering })
	redis.freeze()
	time.Sleep(defaultRecovery + time.Second)
	redis.thaw()

	tm.clients.Go(func() {
		time.Sleep(retryAfter)
		holder.keep()
	})
	s.line = append(s.line, holder)
	s.crowd()
	s.carriesOn()
}

func TestAPoolHealsWithinALeaseFromLosingAnyOneKey(t *testing.T) {
	t.Parallel()
	for _, order := range []string{"fifo", "fair"} {
		t.Run(order, func(t *testing.T) {
			t.Parallel()
			redis := startStore(t)
			tm := startTeam(t, "--redis", redis.URL(), "--order", order)
			// Each key is lost from a pool of its own, named after it.
			scenes := tm.fillAll(poolKeys...)
			for _, s := range scenes {
				s.advance() // so that there is history to lose
			}
			for _, key := range redis.keys("capsvc:{record}:*") {
				if !slices.ContainsFunc(poolKeys, func(name string) bool { return key == keyOf("record", name) }) {
					t.Fatalf("poolKeys lacks %s", key)
				}
			}

			lost := time.Now()
			for _, name := range poolKeys {
				if redis.do("del", keyOf(name, name)) == int64(0) && slices.Contains(liveKeys, name) {
					t.Errorf("the pool had no key %s to lose", name)
				}
			}
			redis.do("del", "capsvc:pools")
			for _, s := range scenes {
				s.settle()
			}
			if took := time.Since(lost); took > defaultLease {
				t.Errorf("healing took %v", took)
			}
			for _, s := range scenes {
				s.carriesOn()
			}
			if indexed := redis.do("scard", "capsvc:pools"); indexed != int64(len(scenes)) {
				t.Errorf("the index has %v of %d pools", indexed, len(scenes))
			}
		})
	}
}

func TestStoredSettingsGoBackToTheFlagsWhenRedisLosesThem(t *testing.T) {
	t.Parallel()
	redis := startStore(t)
	tm := startTeam(t, "--redis", redis.URL())
	tm.request(t.Context(), tm.replicas[0], http.MethodPatch, "/v1/pools/p", map[string]any{"cap": 1, "paused": true})
	if p := tm.pool(tm.replicas[1], "p"); p.Cap != 1 || !p.Paused {
		t.Fatalf("the settings were not stored: %+v", p)
	}
	redis.do("flushall")
	tm.fill("p").carriesOn()
}
