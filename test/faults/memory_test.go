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
	redis := startStore(t)
	s := startTeam(t, "--redis", redis.URL()).fill("p")
	redis.do("config", "set", "maxmemory", "1")

	for _, r := range s.replicas {
		for _, pool := range []string{"p", "unused"} {
			code, body := s.post(r, "/v1/acquire", wire.Ticket{Pool: pool, ID: "new"})
			if code != http.StatusServiceUnavailable || !bytes.Contains(body, []byte(`"redis_full"`)) || !bytes.Contains(body, []byte("maxmemory")) {
				t.Errorf("a new ticket in pool %s got %d %s", pool, code, body)
			}
		}
		if code, body := s.post(r, "/v1/renew", wire.Ticket{Pool: "p", ID: "t0"}); code != http.StatusOK {
			t.Errorf("a renew got %d %s", code, body)
		}
	}
	s.advance()
	s.settle()

	redis.do("config", "set", "maxmemory", "0")
	s.carriesOn()
}

func TestAPoolHealsAfterRedisEvictsItsKeys(t *testing.T) {
	t.Parallel()
	redis := startStore(t, "--maxmemory-policy", "allkeys-random")
	s := startTeam(t, "--redis", redis.URL()).fill("p")
	if log := s.replicas[0].Log(); !strings.Contains(log, "noeviction") {
		t.Errorf("the log does not warn of the policy: %s", log)
	}
	redis.do("config", "set", "maxmemory", "1")
	s.until("Redis evicts", func() bool { return redis.info("evicted_keys") != "0" })
	redis.do("config", "set", "maxmemory", "0")
	s.carriesOn()
}
