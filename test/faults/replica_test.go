package faults

import (
	"context"
	"net/http"
	"os"
	"syscall"
	"testing"
	"time"

	"capsvc/wire"
)

func TestAKilledReplicaCostsNoSlotAndNoPlace(t *testing.T) {
	t.Parallel()
	p := deploy(t, "--redis", startRedis(t).URL()).fullPool("p")
	p.replicas[0].Kill()
	time.Sleep(2 * defaultGrace) // in which a lease that was wrongly cut would lapse
	p.servesEveryoneInOrder()
}

func TestClientsLeaveAReplicaThatHangs(t *testing.T) {
	t.Parallel()
	p := deploy(t, "--redis", startRedis(t).URL(), "--lease", shortLease.String()).fullPool("p")
	must(t, p.replicas[0].Cmd.Process.Signal(syscall.SIGSTOP))
	time.Sleep(shortLease + time.Second)
	must(t, p.replicas[0].Cmd.Process.Signal(syscall.SIGCONT))
	time.Sleep(2 * defaultGrace) // it wakes to find that its callers have hung up
	p.servesEveryoneInOrder()
}

func TestARollingRestartKeepsTheOrder(t *testing.T) {
	t.Parallel()
	p := deploy(t, "--redis", startRedis(t).URL()).fullPool("p")
	for _, r := range p.replicas {
		must(t, r.Stop(syscall.SIGTERM))
		p.releaseOldest()
		p.addJob()
		r.start()
	}
	time.Sleep(2 * defaultGrace)
	p.servesEveryoneInOrder()
}

func TestHoldersOutliveEveryReplicaBeingDownForLongerThanALease(t *testing.T) {
	t.Parallel()
	p := deploy(t, "--redis", startRedis(t).URL(), "--lease", shortLease.String()).fullPool("p")
	for _, r := range p.replicas {
		r.Kill()
	}
	time.Sleep(shortLease + time.Second)
	for _, r := range p.replicas {
		r.start()
	}
	p.servesEveryoneInOrder()
}

func TestARestartOnTheEmbeddedStoreAdoptsTheHolders(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			d := newDeployment(t)
			d.addReplica(nil)
			p := d.fullPool("p")
			p.replicas[0].restart(signal)
			p.servesEveryoneInOrder()
		})
	}
}

// A client gives up on a replica that hangs, and parks its renew on another. The first
// then wakes, and finds a call whose caller has hung up.
func TestAStalledReplicaDoesNotCutTheLeaseOfAHolderThatMovedOn(t *testing.T) {
	t.Parallel()
	d := deploy(t, "--redis", startRedis(t).URL())
	stalled, working := d.replicas[0], d.replicas[1]
	p := d.newPool("p")
	d.replicas = []*replica{working}
	p.fill()
	p.untilGranted()

	must(t, stalled.Cmd.Process.Signal(syscall.SIGSTOP))
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	d.call(ctx, stalled, http.MethodPost, "/v1/renew", wire.Ticket{Pool: "p", ID: "t0", WaitMS: 10_000})
	must(t, stalled.Cmd.Process.Signal(syscall.SIGCONT))
	time.Sleep(2 * defaultGrace)
	p.servesEveryoneInOrder()
}

// As when their machine is suspended. They wake with calls parked whose clients gave up long ago.
func TestHoldersOutliveEveryReplicaBeingFrozenForLongerThanALease(t *testing.T) {
	t.Parallel()
	onEachStore(t, []string{"--lease", shortLease.String()}, func(t *testing.T, d *deployment) {
		p := d.fullPool("p")
		for _, r := range d.replicas {
			must(t, r.Cmd.Process.Signal(syscall.SIGSTOP))
		}
		time.Sleep(shortLease + time.Second)
		p.setLinks(reset)
		for _, r := range d.replicas {
			must(t, r.Cmd.Process.Signal(syscall.SIGCONT))
		}
		p.restoreLinksWaitersFirst()
		p.servesEveryoneInOrder()
	})
}
