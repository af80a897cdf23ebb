package faults

import (
	"context"
	"net/http"
	"os"
	"syscall"
	"testing"
	"time"
)

func TestAKilledReplicaCostsNoSlotAndNoPlace(t *testing.T) {
	t.Parallel()
	s := startTeam(t, "--redis", startStore(t).URL()).fill("p")
	s.replicas[0].Kill()
	time.Sleep(2 * defaultGrace) // in which a lease that was wrongly cut would lapse
	s.carriesOn()
}

func TestClientsLeaveAReplicaThatHangs(t *testing.T) {
	t.Parallel()
	s := startTeam(t, "--redis", startStore(t).URL()).fill("p")
	must(t, s.replicas[0].Cmd.Process.Signal(syscall.SIGSTOP))
	time.Sleep(defaultLease + time.Second)
	must(t, s.replicas[0].Cmd.Process.Signal(syscall.SIGCONT))
	time.Sleep(2 * defaultGrace) // it wakes to find that its callers have hung up
	s.carriesOn()
}

func TestARollingRestartKeepsTheOrder(t *testing.T) {
	t.Parallel()
	s := startTeam(t, "--redis", startStore(t).URL()).fill("p")
	for _, r := range s.replicas {
		must(t, r.Stop(syscall.SIGTERM))
		s.advance()
		s.join()
		r.start()
	}
	time.Sleep(2 * defaultGrace)
	s.carriesOn()
}

func TestHoldersOutliveEveryReplicaBeingDownForLongerThanALease(t *testing.T) {
	t.Parallel()
	s := startTeam(t, "--redis", startStore(t).URL()).fill("p")
	for _, r := range s.replicas {
		r.Kill()
	}
	time.Sleep(defaultLease + time.Second)
	for _, r := range s.replicas {
		r.start()
	}
	s.carriesOn()
}

func TestARestartOnTheEmbeddedStoreAdoptsTheHolders(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			tm := newTeam(t)
			tm.add(nil)
			s := tm.fill("p")
			s.replicas[0].restart(signal)
			s.carriesOn()
		})
	}
}

// A client gives up on a replica that hangs, and parks its renew on another. The first
// then wakes, and finds a request whose caller has hung up.
func TestAStalledReplicaDoesNotCutTheLeaseOfAHolderThatMovedOn(t *testing.T) {
	t.Parallel()
	tm := startTeam(t, "--redis", startStore(t).URL())
	stalled, working := tm.replicas[0], tm.replicas[1]
	s := tm.newScene("p")
	tm.replicas = []*replica{working}
	s.crowd()
	s.granted()

	must(t, stalled.Cmd.Process.Signal(syscall.SIGSTOP))
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	tm.request(ctx, stalled, http.MethodPost, "/v1/renew", s.line[0].parking())
	must(t, stalled.Cmd.Process.Signal(syscall.SIGCONT))
	time.Sleep(2 * defaultGrace)
	s.carriesOn()
}
