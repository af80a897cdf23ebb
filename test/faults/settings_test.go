package faults

import (
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"capsvc/wire"
)

// storeSettings gives a pool one of each kind of setting, none of them as the flags have it.
func (d *deployment) storeSettings(r *replica, pool string) {
	d.t.Helper()
	d.set(r, pool, map[string]any{"cap": 1, "order": wire.Fair, "paused": true, "models": map[string]int{"glm": 1}})
}

// untilSettingsListed waits until each running replica shows what storeSettings stored.
func (d *deployment) untilSettingsListed(pool string) {
	d.t.Helper()
	for _, r := range d.running() {
		d.until("replica "+r.addr+" lists the stored settings of "+pool, func() bool {
			p := d.listing(r, pool)
			return p.Cap == 1 && p.Order == wire.Fair && p.Paused &&
				slices.Contains(p.Models, wire.Model{Name: "glm", Cap: 1, Source: wire.FromStore})
		})
	}
}

// A redisLoss readies a Redis, and gives its address, a way to copy its state, and a way to lose
// all that came after the copy.
type redisLoss func(t *testing.T) (addr string, copyState, lose func())

var redisLosses = map[string]redisLoss{
	"FLUSHALL": func(t *testing.T) (string, func(), func()) {
		redis := startRedis(t)
		return redis.Addr, func() {}, func() { redis.do("flushall") }
	},
	"an empty restart": func(t *testing.T) (string, func(), func()) {
		redis := startRedis(t)
		return redis.Addr, func() {}, redis.Restart
	},
	"a restart from a snapshot": func(t *testing.T) (string, func(), func()) {
		redis := startRedis(t)
		return redis.Addr, func() { redis.do("save") }, redis.Restart
	},
	"a stale failover": func(t *testing.T) (string, func(), func()) {
		f := startFailover(t)
		return f.address.addr, f.detachStandby, f.promoteStandby
	},
}

func TestRunningReplicasRestoreTheSettingsThatRedisLost(t *testing.T) {
	t.Parallel()
	for name, prepare := range redisLosses {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			addr, copyState, lose := prepare(t)
			d := deploy(t, "--redis", "redis://"+addr)
			r := d.replicas[0]
			d.set(r, "busy", map[string]any{"cap": 3})
			d.set(r, "undone", map[string]any{"cap": 1, "paused": true})
			copyState()
			d.set(r, "busy", map[string]any{"cap": 1})
			d.set(r, "undone", map[string]any{"cap": nil, "paused": false})
			d.storeSettings(r, "idle")
			busy := d.poolOfOne("busy")

			lose()
			busy.servesEveryoneInOrder()
			d.untilSettingsListed("idle")
			d.fullPool("undone").servesEveryoneInOrder()
		})
	}
}

func TestSettingsOutliveTheReplicaThatStoredThemAndThenRedis(t *testing.T) {
	t.Parallel()
	redis, d := startRedis(t), newDeployment(t)
	first := d.addReplica(nil, "--redis", redis.URL())
	d.storeSettings(first, "p")
	second := d.addReplica(nil, "--redis", redis.URL())
	d.until("the second replica has seen the pool", func() bool { return d.listing(second, "p").Paused })
	first.Kill()
	redis.Restart()
	d.untilSettingsListed("p")
}

func TestSettingsAreRestoredBeforeAReplicaThatNeverSawThemGrants(t *testing.T) {
	t.Parallel()
	redis, d := startRedis(t), newDeployment(t)
	d.set(d.addReplica(nil, "--redis", redis.URL()), "p", map[string]any{"cap": 1})
	redis.Restart()
	d.ingress = d.addReplica(nil, "--redis", redis.URL()).addr
	d.poolOfOne("p").servesEveryoneInOrder()
}

func TestASettingStoredJustAfterALossJoinsThoseThatAreRestored(t *testing.T) {
	t.Parallel()
	redis, d := startRedis(t), newDeployment(t)
	path := d.addBehindProxy(redis.Addr)
	d.set(d.replicas[0], "p", map[string]any{"cap": 1, "order": wire.Fair, "models": map[string]int{"glm": 1}})
	path.set(reset)
	redis.Restart()
	d.set(d.addReplica(nil, "--redis", redis.URL()), "p", map[string]any{"paused": true})
	path.set(healthy)
	d.untilSettingsListed("p")
}

// The replica that was cut off has seen only the older cap, and is the first to reach the empty Redis.
func TestTheNewerSettingsWinWhenReplicasRestoreDifferentOnes(t *testing.T) {
	t.Parallel()
	redis, d := startRedis(t), newDeployment(t)
	ofNewer, ofOlder := d.addBehindProxy(redis.Addr), d.addBehindProxy(redis.Addr)
	newer, older := d.replicas[0], d.replicas[1]
	d.set(older, "p", map[string]any{"cap": 9})
	ofOlder.set(reset)
	d.storeSettings(newer, "p")
	ofNewer.set(reset)
	redis.do("flushall")
	ofOlder.set(healthy)
	d.until("the older cap is restored", func() bool { return d.listing(older, "p").Cap == 9 })
	ofNewer.set(healthy)
	d.untilSettingsListed("p")
}

func TestTheEmbeddedStoreKeepsItsSettingsOverARestart(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			d := newDeployment(t)
			r := d.addReplica([]string{"HOME=" + t.TempDir()})
			d.storeSettings(r, "idle")
			d.set(r, "busy", map[string]any{"cap": 1})
			busy := d.poolOfOne("busy")
			r.restart(signal)
			r.restart(signal) // before it has used what it read
			busy.servesEveryoneInOrder()
			d.untilSettingsListed("idle")
		})
	}
}

func TestACrashLosesNoSettingThatTheEmbeddedStoreConfirmed(t *testing.T) {
	t.Parallel()
	d := newDeployment(t)
	r := d.addReplica([]string{"HOME=" + t.TempDir()})
	confirmed := 100
	for range 20 {
		d.set(r, "p", map[string]any{"cap": confirmed})
		d.background.Go(func() {
			for ; ; confirmed++ {
				if code, _ := d.call(t.Context(), r, http.MethodPatch, "/v1/pools/p", map[string]int{"cap": confirmed + 1}); code != http.StatusOK {
					return
				}
			}
		})
		time.Sleep(rand.N(30 * time.Millisecond))
		r.Kill()
		d.background.Wait()
		r.start()
		if got := d.listing(r, "p").Cap; got != confirmed && got != confirmed+1 {
			t.Fatalf("cap %d was confirmed, and after a crash it is %d: %s", confirmed, got, r.Log())
		}
	}
}
