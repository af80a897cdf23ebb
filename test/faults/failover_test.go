package faults

import (
	"os"
	"path/filepath"
	"testing"
)

// A failover is a primary and a standby behind one address, as a hosted Redis has them.
type failover struct {
	primary, standby *redisServer
	address          *proxy
}

func startFailover(t *testing.T, args ...string) *failover {
	f := &failover{primary: startRedis(t, args...), standby: startRedis(t, args...)}
	f.address = startProxy(t, f.primary.Addr)
	return f
}

// detachStandby gives the standby the primary's present state, and nothing later.
func (f *failover) detachStandby() {
	f.standby.follow(f.primary.Addr)
	f.standby.do("replicaof", "no", "one")
}

// promoteStandby kills the primary, which comes back empty as the next standby.
func (f *failover) promoteStandby() {
	f.address.retarget(f.standby.Addr)
	f.primary.Kill()
	f.primary, f.standby = f.standby, f.primary
	f.standby.restartEmpty()
}

// restartEmpty removes the snapshot that replication leaves.
func (s *redisServer) restartEmpty() {
	must(s.t, os.RemoveAll(filepath.Join(s.Dir, "dump.rdb")))
	s.Restart()
}
