package faults

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"capsvc/wire"
)

func TestAFullRedisRefusesOnlyNewTickets(t *testing.T) {
	t.Parallel()
	redis := startRedis(t)
	p := deploy(t, "--redis", redis.URL()).fullPool("p")
	redis.do("config", "set", "maxmemory", "1")

	for _, r := range p.replicas {
		for _, pool := range []string{"p", "unused"} {
			code, body := p.post(r, "/v1/acquire", wire.Ticket{Pool: pool, ID: "new"})
			if code != http.StatusServiceUnavailable || !bytes.Contains(body, []byte(`"redis_full"`)) || !bytes.Contains(body, []byte("maxmemory")) {
				t.Errorf("a new ticket in pool %s got %d %s", pool, code, body)
			}
		}
		if code, body := p.post(r, "/v1/renew", wire.Ticket{Pool: "p", ID: "t0"}); code != http.StatusOK {
			t.Errorf("a renew got %d %s", code, body)
		}
	}
	p.releaseOldest()
	p.untilListed()

	redis.do("config", "set", "maxmemory", "0")
	p.servesEveryoneInOrder()
}

func TestAPoolHealsAfterRedisEvictsItsKeys(t *testing.T) {
	t.Parallel()
	redis := startRedis(t, "--maxmemory-policy", "allkeys-random")
	p := deploy(t, "--redis", redis.URL()).fullPool("p")
	if log := p.replicas[0].Log(); !strings.Contains(log, "noeviction") {
		t.Errorf("the log does not warn of the policy: %s", log)
	}
	redis.do("config", "set", "maxmemory", "1")
	p.until("Redis evicts", func() bool { return redis.info("evicted_keys") != "0" })
	redis.do("config", "set", "maxmemory", "0")
	p.servesEveryoneInOrder()
}
