package faults

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"capsvc/internal/redistest"
)

// These pools hash to the first, second and third part of the slots.
var spreadPools = []string{"b", "c", "a"}

func startNode(t *testing.T) *redisServer {
	return startRedis(t, "--cluster-enabled", "yes", "--cluster-port", strconv.Itoa(redistest.FreePort(t)),
		"--cluster-node-timeout", "3000", "--cluster-replica-validity-factor", "0")
}

// startCluster gives three primaries, and then as many more nodes as asked for, with no slots.
func startCluster(t *testing.T, spare int) (nodes []*redisServer) {
	const slots = 16384
	for i := range 3 + spare {
		node := startNode(t)
		node.do("cluster", "set-config-epoch", i+1)
		node.allow("On every server")
		node.allow("On Cluster nodes, also")
		if i < 3 {
			node.do("cluster", "addslotsrange", i*slots/3, (i+1)*slots/3-1)
		}
		bus := node.client.ConfigGet(t.Context(), "cluster-port").Val()["cluster-port"]
		for _, earlier := range nodes {
			earlier.do("cluster", "meet", "127.0.0.1", portOf(node.Addr), bus)
		}
		nodes = append(nodes, node)
	}
	for _, node := range nodes {
		redistest.Until(t, "the Cluster has formed", func() bool {
			return strings.Contains(node.do("cluster", "info").(string), "cluster_state:ok") &&
				!strings.Contains(node.do("cluster", "nodes").(string), "handshake")
		})
	}
	return nodes
}

func deployOnCluster(t *testing.T, nodes []*redisServer) *deployment {
	return deploy(t, "--redis-cluster", "--redis", "redis://capsvc:"+escapedPassword+"@"+nodes[0].Addr+"?addr="+nodes[1].Addr)
}

func TestPoolsSpreadOverAClusterAndOutliveANodeLosingItsData(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 0)
	d := deployOnCluster(t, nodes)
	pools := d.fullPools(spreadPools...)
	for i, node := range nodes {
		if keys := node.keys("*"); !slices.Contains(keys, keyOf(spreadPools[i], "tickets")) {
			t.Fatalf("node %d has %v", i, keys)
		}
		node.do("flushall")
	}
	for _, p := range pools {
		p.servesEveryoneInOrder()
	}
	for _, node := range nodes {
		node.deniedNothing()
	}
	d.hidesThePassword()
}

func TestClusterFailoverToAReplicaThatMissedTheLastGrant(t *testing.T) {
	t.Parallel()
	for name, outage := range outages {
		t.Run("primary "+name, func(t *testing.T) {
			t.Parallel()
			nodes := startCluster(t, 1)
			primary, standby := nodes[0], nodes[3]
			standby.do("cluster", "replicate", primary.do("cluster", "myid"))
			standby.untilSynced()
			p := deployOnCluster(t, nodes).fullPoolAfter(spreadPools[0], func() { standby.fallBehind(primary) })
			standby.missedAGrant(spreadPools[0])
			outage.begin(primary)
			p.servesEveryoneInOrder()
		})
	}
}

func TestAPoolMovesToAnotherClusterNodeWhileInUse(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 0)
	from, to, pool := nodes[0], nodes[1], spreadPools[0]
	p := deployOnCluster(t, nodes).fullPool(pool)

	slot := from.do("cluster", "keyslot", keyOf(pool, "record"))
	to.do("cluster", "setslot", slot, "importing", from.do("cluster", "myid"))
	from.do("cluster", "setslot", slot, "migrating", to.do("cluster", "myid"))
	for _, key := range from.keys(keyOf(pool, "*")) {
		from.do("migrate", "127.0.0.1", portOf(to.Addr), key, 0, 5000)
	}
	for _, node := range []*redisServer{to, from, nodes[2]} {
		node.do("cluster", "setslot", slot, "node", to.do("cluster", "myid"))
	}
	p.servesEveryoneInOrder()
	to.deniedNothing()
}
