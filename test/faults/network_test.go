package faults

import (
	"strings"
	"testing"
	"time"
)

// proxiedScene gives each of two replicas a proxy of its own to one Redis.
func proxiedScene(t *testing.T) (*scene, []*proxy) {
	redis, tm := startStore(t), newTeam(t)
	proxies := []*proxy{tm.addBehindProxy(redis.Addr), tm.addBehindProxy(redis.Addr)}
	return tm.fill("p"), proxies
}

func TestHoldersOutliveRedisBeingUnreachableForLongerThanALease(t *testing.T) {
	t.Parallel()
	for name, f := range map[string]fault{"connections reset": reset, "black hole": blackHole} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, proxies := proxiedScene(t)
			setAll(proxies, f)
			time.Sleep(defaultLease + time.Second)
			setAll(proxies, healthy)
			s.carriesOn()
		})
	}
}

func TestClientsLeaveAReplicaThatIsCutOffFromRedis(t *testing.T) {
	t.Parallel()
	s, proxies := proxiedScene(t)
	proxies[0].set(blackHole)
	s.advance()
	time.Sleep(defaultLease + time.Second)
	s.advance()
	proxies[0].set(healthy)
	s.carriesOn()
}

func TestScriptsThatRunTwiceAndLostMessagesChangeNothing(t *testing.T) {
	t.Parallel()
	for name, f := range map[string]fault{"replies lost": lostReplies, "pub-sub dropped": lostNews} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, proxies := proxiedScene(t)
			setAll(proxies, f)
			s.carriesOn()
			for _, p := range proxies {
				if p.harm() == 0 {
					t.Error("a proxy dropped nothing")
				}
			}
		})
	}
}

func TestAWaiterLearnsOfItsGrantWithoutPubSubBeforeItsPollEnds(t *testing.T) {
	t.Parallel()
	s, proxies := proxiedScene(t)
	setAll(proxies, lostNews)
	for range waiters {
		// The slot is freed through the replica on which the next in line is not parked.
		s.line[0].replica.Store(s.line[defaultCap].replica.Load() + 1)
		began := time.Now()
		s.advance()
		if took := time.Since(began); took > defaultLease/6 {
			t.Fatalf("the waiter heard after %v", took)
		}
	}
}

func TestAReplicaReplacesASubscriptionThatHasGoneSilent(t *testing.T) {
	t.Parallel()
	redis, tm := startStore(t), newTeam(t)
	p := tm.addBehindProxy(redis.Addr)
	subscriber := func() string {
		id, _, _ := strings.Cut(redis.do("client", "list", "type", "pubsub").(string), " ")
		return id
	}
	tm.until("it subscribes", func() bool { return subscriber() != "" })
	silent := subscriber()
	p.set(lostNews)
	tm.until("it drops that connection", func() bool { return subscriber() != silent })
	p.set(healthy)
	tm.until("it subscribes again", func() bool { return subscriber() != "" })
}
