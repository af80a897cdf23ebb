package faults

import (
	"net/http"
	"testing"
	"time"

	"capsvc/wire"
)

// liveFlags is how long a replica's flags count after it was last seen.
const liveFlags = 10 * time.Second

func TestAReplicaWithOtherFlagsNeverRaisesACap(t *testing.T) {
	t.Parallel()
	for _, lower := range []string{"--pool=zai=1", "--pool=zai/glm=1", "--cap=1"} {
		t.Run(lower, func(t *testing.T) {
			t.Parallel()
			redis, d := startRedis(t), newDeployment(t)
			d.addReplica(nil, "--redis", redis.URL(), lower)
			p := d.poolOfOne("zai")

			other := d.addReplica(nil, "--redis", redis.URL())
			d.until("the other replica, which no job calls, has swept the pool", func() bool { return d.metric(other, "capsvc_redis_seconds_count") > 50 })
			p.untilListed()

			p.addJob()
			p.addJob() // one of these two calls the other replica
			redis.do("flushall")
			p.servesEveryoneInOrder()
		})
	}
}

func TestAReplicaWithOtherFlagsNeverRaisesTheUserCap(t *testing.T) {
	t.Parallel()
	redis, d := startRedis(t), newDeployment(t)
	d.addReplica(nil, "--redis", redis.URL(), "--user-cap", "1")
	other := d.addReplica(nil, "--redis", redis.URL())
	d.newMachine(0).newJob(newLedger(t, "p"), ticketOf("ann")).acquire()
	d.wantStatus(http.StatusAccepted, other, "/v1/acquire", wire.Ticket{Pool: "p", ID: "second", User: "ann"})
}

func TestTheLowerCapHoldsInAPoolThatIsNewOrWasIdle(t *testing.T) {
	t.Parallel()
	redis, d := startRedis(t), newDeployment(t)
	d.addReplica(nil, "--redis", redis.URL(), "--cap", "1")
	d.ingress = d.addReplica(nil, "--redis", redis.URL()).addr
	p := d.poolOfOne("p")
	p.servesEveryoneInOrder()
	time.Sleep(liveFlags + time.Second)
	p.fill()
	p.servesEveryoneInOrder()
}

func TestTheLowerCapOutlastsARestartOfItsReplica(t *testing.T) {
	t.Parallel()
	redis, d := startRedis(t), newDeployment(t)
	lower := d.addReplica(nil, "--redis", redis.URL(), "--pool", "p=1")
	d.addReplica(nil, "--redis", redis.URL())
	p := d.poolOfOne("p")
	lower.Kill()
	time.Sleep(liveFlags / 2)
	lower.start()
	p.servesEveryoneInOrder()
}

// No replica is seen while Redis is away, which must not make the lower flags look dead.
func TestTheLowerCapOutlastsAnOutageOfRedis(t *testing.T) {
	t.Parallel()
	redis, d := startRedis(t), newDeployment(t)
	ofLower, ofOther := d.addBehindProxy(redis.Addr, "--pool", "p=1"), d.addBehindProxy(redis.Addr)
	p := d.poolOfOne("p")
	setAll([]*proxy{ofLower, ofOther}, reset)
	time.Sleep(liveFlags + time.Second)
	ofOther.set(healthy)
	d.until("the other replica is back", func() bool { return d.listing(d.replicas[1], "p").Name != "" })
	time.Sleep(time.Second)
	ofLower.set(healthy)
	p.servesEveryoneInOrder()
}

func TestACapRisesOnceNoReplicaHasTheLowerFlag(t *testing.T) {
	t.Parallel()
	redis, d := startRedis(t), newDeployment(t)
	lower := d.addReplica(nil, "--redis", redis.URL(), "--pool", "p=1")
	d.addReplica(nil, "--redis", redis.URL())
	p := d.poolOfOne("p")
	p.ledger.setCap(defaultCap)
	lower.Kill()
	p.servesEveryoneInOrder()
}
