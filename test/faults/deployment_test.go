package faults

import (
	"context"
	"net/http"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"capsvc/test/harness"
)

// A deployment is some capsvc replicas and the clients that use them.
type deployment struct {
	t          *testing.T
	replicas   []*replica
	http       *http.Client
	background sync.WaitGroup

	token   string // for replicas that are yet to be added, and for all clients
	ingress string // the address of what stands between clients and replicas, if anything
}

// A replica keeps its address when it is started again.
type replica struct {
	*harness.Service
	t      *testing.T
	binary string
	addr   string
	args   []string
	env    []string
}

func newDeployment(t *testing.T) *deployment {
	d := &deployment{t: t, http: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}}
	t.Cleanup(d.background.Wait)
	return d
}

// deploy starts two replicas with the same flags.
func deploy(t *testing.T, args ...string) *deployment {
	d := newDeployment(t)
	d.addReplica(nil, args...)
	d.addReplica(nil, args...)
	return d
}

// onEachStore runs a test on two replicas over Redis, and on the embedded store.
func onEachStore(t *testing.T, args []string, test func(*testing.T, *deployment)) {
	t.Run("Redis", func(t *testing.T) {
		t.Parallel()
		test(t, deploy(t, append([]string{"--redis", startRedis(t).URL()}, args...)...))
	})
	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		d := newDeployment(t)
		d.addReplica(nil, args...)
		test(t, d)
	})
}

// newDeploymentWithToken is a team's set-up, in which the grace is longer.
func newDeploymentWithToken(t *testing.T) *deployment {
	d := newDeployment(t)
	d.token = "the-whole-teams-token"
	return d
}

// addReplica starts capsvc with env added to an empty environment.
func (d *deployment) addReplica(env []string, args ...string) *replica {
	return d.addReplicaOf(harness.Binary(), env, args...)
}

func (d *deployment) addReplicaOf(binary string, env []string, args ...string) *replica {
	env = append(env, "CAPSVC_TOKEN="+d.token)
	r := &replica{t: d.t, binary: binary, addr: freeAddr(d.t), args: args, env: env}
	r.start()
	d.replicas = append(d.replicas, r)
	return r
}

// addBehindProxy starts a replica that has a path of its own to Redis.
func (d *deployment) addBehindProxy(redisAddr string, args ...string) *proxy {
	path := startProxy(d.t, redisAddr)
	d.addReplica(nil, append([]string{"--redis", "redis://" + path.addr}, args...)...)
	return path
}

func (d *deployment) running() []*replica {
	return slices.DeleteFunc(slices.Clone(d.replicas), func(r *replica) bool { return r.Cmd.ProcessState != nil })
}

// addresses are where clients connect.
func (d *deployment) addresses() (all []string) {
	if d.ingress != "" {
		return []string{d.ingress}
	}
	for _, r := range d.replicas {
		all = append(all, r.addr)
	}
	return all
}

func (r *replica) start() {
	cmd := harness.Command(append([]string{"--listen", r.addr}, r.args...)...)
	cmd.Path, cmd.Env = r.binary, append(cmd.Env, r.env...)
	r.Service = harness.StartCommand(r.t, cmd)
}

func (r *replica) restart(signal os.Signal) {
	_ = r.Stop(signal)
	r.start()
}

// until waits for a condition for up to a minute, and ends a test that has failed.
func (d *deployment) until(what string, holds func() bool) {
	d.t.Helper()
	deadline := time.Now().Add(time.Minute)
	for pause := time.Millisecond; !d.t.Failed(); pause = min(2*pause, 50*time.Millisecond) {
		if holds() {
			return
		}
		time.Sleep(pause)
		if time.Now().After(deadline) {
			d.t.Errorf("gave up waiting until %s", what)
		}
	}
	for _, r := range d.replicas {
		ctx, cancel := context.WithTimeout(d.t.Context(), 3*time.Second)
		_, slots := d.call(ctx, r, http.MethodGet, "/slots?format=text&limit=12", nil)
		cancel()
		log := r.Log()
		d.t.Logf("replica %s:\n%s\n%s", r.addr, slots, log[max(0, len(log)-1500):])
	}
	d.t.FailNow()
}
