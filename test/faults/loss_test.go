package faults

import (
	"slices"
	"testing"
	"time"
)

func TestScriptFlushChangesNothing(t *testing.T) {
	t.Parallel()
	redis := startRedis(t)
	p := deploy(t, "--redis", redis.URL()).fullPool("p")
	redis.do("script", "flush")
	p.servesEveryoneInOrder()
	for _, r := range p.replicas {
		if failed := p.metric(r, "capsvc_redis_errors_total"); failed > 0 {
			t.Errorf("%v calls to Redis failed", failed)
		}
	}
}

func TestFlushAllForgetsNoHolderAndNoPlace(t *testing.T) {
	t.Parallel()
	redis := startRedis(t)
	p := deploy(t, "--redis", redis.URL()).fullPool("p")
	redis.do("flushall")
	p.servesEveryoneInOrder()
}

func TestRedisRestartedEmptyForgetsNoHolderAndNoPlace(t *testing.T) {
	t.Parallel()
	for _, down := range []time.Duration{0, 10 * time.Second} {
		t.Run("down for "+down.String(), func(t *testing.T) {
			t.Parallel()
			redis := startRedis(t)
			p := deploy(t, "--redis", redis.URL()).fullPool("p")
			redis.Kill()
			time.Sleep(down)
			redis.Restart()
			p.servesEveryoneInOrder()
		})
	}
}

func TestRedisRestartedFromAnOldSnapshotAdoptsTheHoldersItMissed(t *testing.T) {
	t.Parallel()
	redis := startRedis(t)
	d := deploy(t, "--redis", redis.URL())
	p := d.fullPoolAfter("p", func() { redis.do("save") })
	redis.Restart()
	p.servesEveryoneInOrder()
}

// The pause is for holders to come back, which they cannot while Redis is away again.
func TestAPauseThatRedisSleptThroughStartsAgain(t *testing.T) {
	t.Parallel()
	redis := startRedis(t)
	d := deploy(t, "--redis", redis.URL())
	p := d.newPool("p")
	holder := d.newMachine(0).newJob(p.ledger, ticketOf("slow-to-return"))
	holder.acquire()
	holder.link.set(reset)

	redis.do("flushall")
	d.until("the pool pauses", func() bool { return d.listing(d.replicas[0], "p").Recovering })
	redis.freeze()
	time.Sleep(defaultRecovery + time.Second)
	redis.thaw()

	time.AfterFunc(time.Second, func() { holder.link.set(healthy) })
	p.jobs = append(p.jobs, holder)
	p.fill()
	p.servesEveryoneInOrder()
}

func TestAPoolHealsWithinALeaseFromLosingAnyOneKey(t *testing.T) {
	for _, order := range []string{"fifo", "fair"} {
		t.Run(order, func(t *testing.T) {
			t.Parallel()
			redis := startRedis(t)
			d := deploy(t, "--redis", redis.URL(), "--order", order)
			// Each key is lost from a pool of its own, named after it.
			pools := d.fullPools(poolKeys...)
			for _, p := range pools {
				p.releaseOldest() // so that there is history to lose
			}
			for _, key := range redis.keys("capsvc:{record}:*") {
				if !slices.ContainsFunc(poolKeys, func(name string) bool { return key == keyOf("record", name) }) {
					t.Fatalf("poolKeys lacks %s", key)
				}
			}

			lost := time.Now()
			for _, name := range poolKeys {
				if redis.do("del", keyOf(name, name)) == int64(0) && slices.Contains(liveKeys, name) && (name != "rotation" || order == "fair") {
					t.Errorf("the pool had no key %s to lose", name)
				}
			}
			redis.do("del", "capsvc:pools")
			for _, p := range pools {
				p.untilListed()
			}
			if took := time.Since(lost); took > defaultLease {
				t.Errorf("healing took %v", took)
			}
			for _, p := range pools {
				p.servesEveryoneInOrder()
			}
			if indexed := redis.do("scard", "capsvc:pools"); indexed != int64(len(pools)) {
				t.Errorf("the index has %v of %d pools", indexed, len(pools))
			}
		})
	}
}
