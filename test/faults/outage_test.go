package faults

import (
	"bytes"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"capsvc/wire"
)

var outages = map[string]struct{ begin, end func(*redisServer) }{
	"killed": {(*redisServer).Kill, (*redisServer).Restart},
	"frozen": {(*redisServer).freeze, (*redisServer).thaw},
}

// promptly allows a few attempts, since a busy machine can only make an answer later.
func promptly(t *testing.T, what string, attempt func() time.Duration) {
	var took time.Duration
	for range 3 {
		if took = attempt(); took <= 2*time.Second {
			t.Logf("%s: %v", what, took.Round(time.Millisecond))
			return
		}
	}
	t.Errorf("%s was answered after %v", what, took)
}

func wantUnreachable(t *testing.T, what string, code int, body []byte) {
	if code != http.StatusServiceUnavailable || !bytes.Contains(body, []byte(`"redis_unreachable"`)) {
		t.Errorf("%s got %d %s", what, code, body)
	}
}

func TestCallsGetA503WithinTwoSecondsWhileRedisIsDown(t *testing.T) {
	t.Parallel()
	for name, outage := range outages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			redis := startRedis(t)
			p := deploy(t, "--redis", redis.URL()).fullPool("p")
			outage.begin(redis)
			p.refusesPromptly()
			if code, _ := p.get(p.replicas[0], "/healthz"); code != http.StatusOK {
				t.Errorf("/healthz got %d", code)
			}
			if p.metric(p.replicas[0], "capsvc_redis_up") != 0 {
				t.Error("capsvc_redis_up is not 0")
			}
			outage.end(redis)
			p.servesEveryoneInOrder()
		})
	}
}

// refusesPromptly tries each route that needs Redis, in a pool that no job uses.
func (d *deployment) refusesPromptly() {
	ticket := wire.Ticket{Pool: "other", ID: "x", WaitMS: 10_000}
	var calls sync.WaitGroup
	for _, call := range []struct {
		method, path string
		body         any
	}{
		{http.MethodPost, "/v1/acquire", ticket},
		{http.MethodPost, "/v1/renew", ticket},
		{http.MethodPost, "/v1/release", ticket},
		{http.MethodPost, "/v1/evict", wire.Eviction{Pool: "other", ID: "x"}},
		{http.MethodPatch, "/v1/pools/other", map[string]int{"cap": 1}},
		{http.MethodGet, "/slots", nil},
		{http.MethodGet, "/readyz", nil},
	} {
		calls.Go(func() {
			promptly(d.t, call.path, func() time.Duration {
				began := time.Now()
				code, body := d.call(d.t.Context(), d.replicas[0], call.method, call.path, call.body)
				wantUnreachable(d.t, call.path, code, body)
				return time.Since(began)
			})
		})
	}
	calls.Wait()
}

func TestAParkedCallGetsA503WithinTwoSecondsOfRedisGoingDown(t *testing.T) {
	t.Parallel()
	for name, outage := range outages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			promptly(t, "a parked renew", func() time.Duration {
				redis := startRedis(t)
				d := deploy(t, "--redis", redis.URL())
				r, ticket := d.replicas[0], wire.Ticket{Pool: "p", ID: "x", WaitMS: 15_000}
				d.post(r, "/v1/renew", ticket) // adopts it
				d.background.Go(func() {
					code, body := d.post(r, "/v1/renew", ticket)
					wantUnreachable(t, "a parked renew", code, body)
				})
				d.until("it is parked", func() bool { return d.metric(r, "capsvc_parked_requests") == 1 })
				outage.begin(redis)
				began := time.Now()
				d.background.Wait()
				return time.Since(began)
			})
		})
	}
}

func TestReplicasStartBeforeRedisDoes(t *testing.T) {
	t.Parallel()
	redis := startRedis(t)
	redis.Kill()
	d := deploy(t, "--redis", redis.URL())
	d.refusesPromptly()
	redis.Restart()
	d.fullPool("p").servesEveryoneInOrder()
}

// Behind a TCP load balancer, only a new connection takes a client of any kind to another replica.
func TestAReplicaThatCannotReachRedisClosesItsCallersConnections(t *testing.T) {
	t.Parallel()
	d := newDeployment(t)
	r := d.addReplica(nil, "--redis", "redis://"+freeAddr(t))
	response, err := d.http.Post(r.URL+"/v1/renew", "application/json", strings.NewReader(`{"pool":"p","id":"x"}`))
	must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusServiceUnavailable || !response.Close {
		t.Errorf("a renew got %s with %v", response.Status, response.Header)
	}
}
