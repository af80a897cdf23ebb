package redisgate

import (
	"testing"

	"capsvc/wire"
)

// In these tests the recovery pause is 500 ms, and the grace 2 s.

func cutCall(id string) *call { return &call{op: "cut", args: []any{id, "x"}} }

func TestAWaiterThatIsBackFirstDoesNotWinARunningHoldersSlot(t *testing.T) {
	for name, outage := range map[string]int64{"just under the grace": 1900, "longer": 12_000, "a day": 86_400_000} {
		t.Run(name, func(t *testing.T) {
			eachClockedPool(t, func(t *testing.T, r *clockedPool) {
				holder, waiter := wire.Ticket{ID: "holder"}, wire.Ticket{ID: "waiter"}
				r.want(holder, wire.Held)
				r.want(waiter, wire.PoolFull)
				r.silent = true
				r.execute(cutCall("holder"), cutCall("waiter"))
				r.pass(min(outage, 20_000))
				r.now += outage - min(outage, 20_000)
				r.execute()

				r.silent = false
				for range 2 {
					if got := r.ask("acquire", waiter); got.State != wire.Waiting {
						t.Fatalf("waiter = %+v", got)
					}
					r.pass(200)
				}
				if got := r.ask("renew", holder); got.Over {
					t.Errorf("holder = %+v", got)
				}
				r.pass(500)
				r.want(waiter, wire.PoolFull)
			})
		})
	}
}

func TestAHolderThatDiesBesideALiveWaiterCostsNoPause(t *testing.T) {
	eachClockedPool(t, func(t *testing.T, r *clockedPool) {
		r.want(wire.Ticket{ID: "holder"}, wire.Held)
		r.want(wire.Ticket{ID: "waiter"}, wire.PoolFull)
		r.execute(cutCall("holder"))
		r.pass(2000)
		r.want(wire.Ticket{ID: "waiter"}, wire.Held)
	})
}

func TestAPauseThatNobodyWaitsForLetsThePoolIdleAndIsPaidAtItsNextUse(t *testing.T) {
	eachClockedPool(t, func(t *testing.T, r *clockedPool) {
		r.silent = true
		r.redis.FlushAll(t.Context())
		if !r.list().Recovering {
			t.Error("the loss went unnoticed")
		}
		r.pass(1000)
		if r.execute().activity != idle || r.list().Recovering {
			t.Error("the pool is not idle")
		}
		r.want(wire.Ticket{ID: "a"}, wire.Recovering)
		r.now += 499
		r.want(wire.Ticket{ID: "a"}, wire.Recovering)
		r.now++
		r.want(wire.Ticket{ID: "a"}, wire.Held)
	})
}

func TestThePauseEndsHoweverSlowlyRedisAnswers(t *testing.T) {
	eachClockedPool(t, func(t *testing.T, r *clockedPool) {
		r.redis.FlushAll(t.Context())
		r.want(wire.Ticket{ID: "a"}, wire.Recovering)
		r.now += 1050
		r.want(wire.Ticket{ID: "a"}, wire.Held)
		r.now += 1050
		r.execute(release("a"))
		r.now += 1050
		r.want(wire.Ticket{ID: "b"}, wire.Held)
	})
}

func TestAPoolThatHasGoneBackToAnEarlierRevisionPauses(t *testing.T) {
	eachClockedPool(t, func(t *testing.T, r *clockedPool) {
		before := r.redis.Get(t.Context(), r.key("record")).Val()
		r.acquire("a", "u")
		r.seen = r.execute(release("a")).version
		r.redis.Set(t.Context(), r.key("record"), before, 0)
		r.want(wire.Ticket{ID: "b"}, wire.Recovering)
	})
}
