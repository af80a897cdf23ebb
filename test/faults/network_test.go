package faults

import (
	"strings"
	"testing"
	"time"
)

// fullPoolBehindProxies gives each of two replicas a proxy of its own to one Redis.
func fullPoolBehindProxies(t *testing.T, args ...string) (*pool, []*proxy) {
	redis, d := startRedis(t), newDeployment(t)
	proxies := []*proxy{d.addBehindProxy(redis.Addr, args...), d.addBehindProxy(redis.Addr, args...)}
	return d.fullPool("p"), proxies
}

func TestHoldersOutliveRedisBeingUnreachableForLongerThanALease(t *testing.T) {
	t.Parallel()
	for name, f := range map[string]fault{"connections reset": reset, "black hole": blackHole} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, proxies := fullPoolBehindProxies(t, "--lease", shortLease.String())
			setAll(proxies, f)
			time.Sleep(shortLease + time.Second)
			setAll(proxies, healthy)
			p.servesEveryoneInOrder()
		})
	}
}

func TestClientsLeaveAReplicaThatIsCutOffFromRedis(t *testing.T) {
	t.Parallel()
	p, proxies := fullPoolBehindProxies(t, "--lease", shortLease.String())
	proxies[0].set(blackHole)
	p.releaseOldest()
	time.Sleep(shortLease + time.Second)
	p.releaseOldest()
	proxies[0].set(healthy)
	p.servesEveryoneInOrder()
}

func TestScriptsThatRunTwiceAndLostMessagesChangeNothing(t *testing.T) {
	t.Parallel()
	for name, f := range map[string]fault{"replies lost": lostReplies, "pub-sub dropped": lostMessages} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, proxies := fullPoolBehindProxies(t)
			setAll(proxies, f)
			p.servesEveryoneInOrder()
			for _, path := range proxies {
				if path.dropped() == 0 {
					t.Error("a proxy dropped nothing")
				}
			}
		})
	}
}

func TestAWaiterLearnsOfItsGrantWithoutPubSubBeforeItsPollEnds(t *testing.T) {
	t.Parallel()
	p, proxies := fullPoolBehindProxies(t)
	setAll(proxies, lostMessages)
	for i := range waiters {
		// The slot is freed through the replica on which the first waiter is not parked.
		p.jobs[0].link.retarget(p.replicas[(defaultCap+i+1)%2].addr)
		began := time.Now()
		p.releaseOldest()
		if took := time.Since(began); took > defaultLease/6 {
			t.Fatalf("the waiter was told after %v", took)
		}
	}
}

func TestAReplicaReplacesASubscriptionThatHasGoneSilent(t *testing.T) {
	t.Parallel()
	redis, d := startRedis(t), newDeployment(t)
	path := d.addBehindProxy(redis.Addr)
	subscriber := func() string {
		id, _, _ := strings.Cut(redis.do("client", "list", "type", "pubsub").(string), " ")
		return id
	}
	d.until("it subscribes", func() bool { return subscriber() != "" })
	silent := subscriber()
	path.set(lostMessages)
	d.until("it drops that connection", func() bool { return subscriber() != silent })
	path.set(healthy)
	d.until("it subscribes again", func() bool { return subscriber() != "" })
}
