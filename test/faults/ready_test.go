package faults

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// untilReadyz waits for /readyz to give a status. It needs no token, so the cause may be only in the log.
func (d *deployment) untilReadyz(r *replica, want int, cause string) {
	d.t.Helper()
	d.until(fmt.Sprintf("/readyz is %d and capsvc has said %q", want, cause), func() bool {
		code, body := d.get(r, "/readyz")
		return code == want && strings.Contains(strings.ToLower(string(body)+r.Log()), cause)
	})
}

func TestAReplicaIsNotReadyWhileItsRedisIsReadOnly(t *testing.T) {
	t.Parallel()
	redis, d := startRedis(t), newDeployment(t)
	redis.follow(startRedis(t).Addr)
	r := d.addReplica(nil, "--redis", redis.URL())
	d.untilReadyz(r, http.StatusServiceUnavailable, "replica")
	redis.do("replicaof", "no", "one")
	d.untilReadyz(r, http.StatusOK, "")
	if _, body := d.get(r, "/slots"); strings.Contains(string(body), `"name"`) {
		t.Errorf("/readyz has left a pool: %s", body)
	}
}

// Were it not, no renew or release would reach a replica, and nothing could make room.
func TestAReplicaStaysReadyWhileRedisIsFull(t *testing.T) {
	t.Parallel()
	redis, d := startRedis(t), newDeployment(t)
	redis.do("config", "set", "maxmemory", "1")
	r := d.addReplica(nil, "--redis", redis.URL())
	d.wantStatus(http.StatusServiceUnavailable, r, "/v1/acquire", ticketIn("p", "new"))
	d.untilReadyz(r, http.StatusOK, "")
}

// Each rule of the documented ACL is left out once. Some are not needed for a grant.
func TestAReplicaIsNotReadyWhileItsACLKeepsItFromGranting(t *testing.T) {
	for _, rule := range documentedACL(t, "On every server") {
		command, isCommand := strings.CutPrefix(rule, "+")
		if !isCommand {
			continue
		}
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			redis, d := startRedis(t), newDeployment(t)
			redis.allow("On every server")
			r := d.addReplica(nil, "--redis", "redis://capsvc:"+escapedPassword+"@"+redis.Addr, "--recovery", "0s")
			redis.do("acl", "setuser", "capsvc", "-"+command)
			if code, _ := d.post(r, "/v1/acquire", ticketIn("p", "t")); code != http.StatusOK {
				d.untilReadyz(r, http.StatusServiceUnavailable, "acl")
			}
		})
	}
}
