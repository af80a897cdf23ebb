package faults

import (
	"encoding/json"
	"net/http"
	"slices"
	"testing"

	"capsvc/wire"
)

// isolates checks that a replica serves and reports the good pool whatever is wrong with
// another. It returns what the listing of all pools says of that other's problem.
func (d *deployment) isolates(r *replica, good, bad string) (problem string) {
	d.t.Helper()
	var slots wire.Slots
	isGood := func(p wire.Pool) bool { return p.Name == good && p.Held == defaultCap && p.Problem == "" }
	code, body := d.get(r, "/slots")
	if code != http.StatusOK || json.Unmarshal(body, &slots) != nil || !slices.ContainsFunc(slots.Pools, isGood) {
		d.t.Fatalf("/slots got %d %.2000s", code, body)
	}
	if up, held := d.metric(r, "capsvc_redis_up"), d.metric(r, `capsvc_pool_held{pool="`+good+`"}`); up != 1 || held != defaultCap {
		d.t.Errorf("capsvc_redis_up is %v, and capsvc_pool_held %v", up, held)
	}
	for _, path := range []string{"/slots?format=text", "/readyz"} {
		if code, body := d.get(r, path); code != http.StatusOK {
			d.t.Errorf("%s got %d %s", path, code, body)
		}
	}
	for _, p := range slots.Pools {
		if p.Name == bad {
			return p.Problem
		}
	}
	d.t.Errorf("pool %s is not listed: %s", bad, body)
	return ""
}

func TestAPoolInAnUnknownFormatIsLeftAsItIsAndStopsNoOther(t *testing.T) {
	t.Parallel()
	const record = `{"format":99}`
	redis := startRedis(t)
	d := deploy(t, "--redis", redis.URL())
	good := d.fullPool("good")
	redis.do("set", keyOf("bad", "record"), record)
	redis.do("sadd", "capsvc:pools", "bad")
	for _, r := range d.replicas {
		d.wantStatus(http.StatusServiceUnavailable, r, "/v1/acquire", ticketIn("bad", "new"))
		if d.isolates(r, "good", "bad") == "" {
			t.Error("the pool is listed with no problem")
		}
	}
	good.servesEveryoneInOrder()
	if now := redis.do("get", keyOf("bad", "record")); now != record {
		t.Errorf("the record became %v", now)
	}
}

// Each kind of damage has a pool of its own, which serves again once the damaged key is deleted.
func TestADamagedKeyStopsNoOtherPool(t *testing.T) {
	t.Parallel()
	type damage struct {
		key     string
		command []any
	}
	damages := map[string]damage{
		"record-not-json":    {"record", []any{"set", `{"format":1,"sto`}},
		"record-no-fields":   {"record", []any{"set", `{"format":1}`}},
		"ticket-unreadable":  {"tickets", []any{"hset", "t0", "nonsense"}},
		"history-unreadable": {"recent", []any{"lpush", "nonsense"}},
	}
	for _, key := range []string{"record", "tickets", "leases", "holders", "recent"} {
		damages[key+"-of-another-type"] = damage{key, []any{"sunionstore", "a-set"}}
	}
	names := []string{"good"}
	for name := range damages {
		names = append(names, name)
	}
	redis := startRedis(t)
	redis.do("sadd", "a-set", "member")
	d := deploy(t, "--redis", redis.URL())
	pools := d.fullPools(names...)

	for name, harm := range damages {
		redis.do(slices.Insert(harm.command, 1, any(keyOf(name, harm.key)))...)
		for _, r := range d.replicas {
			d.isolates(r, "good", name)
		}
	}
	pools[0].servesEveryoneInOrder()
	for name, harm := range damages {
		redis.do("del", keyOf(name, harm.key))
	}
	for _, p := range pools[1:] {
		p.servesEveryoneInOrder()
	}
}

func TestAnIndexOfAnotherTypeStopsNoPool(t *testing.T) {
	t.Parallel()
	redis := startRedis(t)
	d := deploy(t, "--redis", redis.URL())
	p := d.fullPool("p")
	redis.do("set", "capsvc:pools", "nonsense")
	for _, r := range d.replicas {
		d.isolates(r, "p", "p")
	}
	p.servesEveryoneInOrder()
}

// Each node is tried, since one has the index of pools, and one what /readyz uses.
func TestADeadClusterNodeStopsOnlyItsOwnPools(t *testing.T) {
	t.Parallel()
	for dead, bad := range spreadPools {
		t.Run("the node of pool "+bad, func(t *testing.T) {
			t.Parallel()
			nodes, good := startCluster(t, 0), spreadPools[(dead+1)%len(spreadPools)]
			for _, node := range nodes {
				node.do("config", "set", "cluster-require-full-coverage", "no")
			}
			d := deployOnCluster(t, nodes)
			p := d.fullPools(good, bad)[0]
			nodes[dead].Kill()
			for _, r := range d.replicas {
				if d.isolates(r, good, bad) == "" {
					t.Error("the dead node's pool is listed with no problem")
				}
			}
			p.servesEveryoneInOrder()
		})
	}
}
