package faults

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"capsvc/test/harness"
	"capsvc/wire"
)

// The holders are `capsvc run`. A retry and a sweep race, so there are ten, each in a pool of its own.
// The shorter drop leaves 400 ms of the grace to spare, so this runs alone.
func TestAHolderKeepsItsSlotWhileItsLinkDrops(t *testing.T) {
	for name, c := range map[string]struct {
		deployment  func(*testing.T) *deployment
		down, grace time.Duration
	}{
		"for 1.2 s with no token": {newDeployment, 1200 * time.Millisecond, defaultGrace},
		"for 3 s with a token":    {newDeploymentWithToken, 3 * time.Second, graceWithToken},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := c.deployment(t)
			r := d.addReplica(nil, "--redis", startRedis(t).URL(), "--cap", "1", "--recovery", "0s")
			link := startProxy(t, r.addr)
			link.delay(150 * time.Millisecond)
			var pools []string
			for i := range 10 {
				pools = append(pools, fmt.Sprint("p", i))
				d.startRun(link.addr, pools[i])
				time.Sleep(25 * time.Millisecond) // which spreads the pools' sweeps
			}
			for _, pool := range pools {
				d.until("the command holds the slot of "+pool, func() bool { return d.listing(r, pool).Held == 1 })
				d.wantStatus(http.StatusAccepted, r, "/v1/acquire", wire.Ticket{Pool: pool, ID: "waiter"})
			}
			d.until("each has a renew parked", func() bool { return int(d.metric(r, "capsvc_parked_requests")) == len(pools) })
			time.Sleep(time.Second) // so that the first retry comes at once, and not a pause after the start of that renew

			link.set(reset)
			time.Sleep(c.down)
			link.set(healthy)
			time.Sleep(c.grace)
			for _, pool := range pools {
				if listed := d.listing(r, pool); listed.Held != 1 || listed.Waiting != 1 || len(listed.Recent) > 0 {
					t.Errorf("the holder was taken for dead: %+v", listed)
				}
			}
		})
	}
}

// startRun has `capsvc run` hold a slot until the test ends.
func (d *deployment) startRun(addr, pool string) {
	cmd := harness.Command("run", "--pool", pool, "--", "cat")
	cmd.Env = append(cmd.Env, "CAPSVC_URL=http://"+addr, "CAPSVC_TOKEN="+d.token)
	input, err := cmd.StdinPipe()
	must(d.t, err)
	must(d.t, cmd.Start())
	d.t.Cleanup(func() {
		input.Close()
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
}

func TestTheSlotOfAClientThatStaysAwayGoesToAWaiter(t *testing.T) {
	t.Parallel()
	for name, f := range map[string]fault{"connections reset": reset, "silence": silence} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := deploy(t, "--redis", startRedis(t).URL(), "--lease", shortLease.String()).fullPool("p")
			gone := p.jobs[0]
			gone.link.set(f)
			p.ledger.leaves(gone.ticket)
			p.jobs = p.jobs[1:]
			p.servesEveryoneInOrder()
		})
	}
}

func TestNoWaiterWinsAHoldersSlotAfterEveryLinkWasDown(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fault       fault
		down, lease time.Duration
	}{
		"reset for less than the grace":    {reset, defaultGrace - 500*time.Millisecond, defaultLease},
		"reset for the grace":              {reset, defaultGrace, defaultLease},
		"reset for more than the grace":    {reset, defaultGrace + 500*time.Millisecond, defaultLease},
		"reset for 12 s":                   {reset, 12 * time.Second, defaultLease},
		"reset for more than a lease":      {reset, shortLease + time.Second, shortLease},
		"silent for the grace":             {silence, defaultGrace, shortLease},
		"silent for most of a lease":       {silence, shortLease - 1500*time.Millisecond, shortLease},
		"silent for more than a lease":     {silence, shortLease + 4*time.Second, shortLease},
		"black hole for the grace":         {blackHole, defaultGrace, shortLease},
		"black hole for 12 s":              {blackHole, 12 * time.Second, defaultLease},
		"black hole for more than a lease": {blackHole, shortLease + 4*time.Second, shortLease},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := deploy(t, "--redis", startRedis(t).URL(), "--lease", c.lease.String()).fullPool("p")
			p.setLinks(c.fault)
			p.watchFor(c.down)
			p.restoreLinksWaitersFirst()
			p.servesEveryoneInOrder()
		})
	}
}

func TestNoWaiterWinsAHoldersSlotAfterEveryLinkToTheEmbeddedStoreWasDown(t *testing.T) {
	t.Parallel()
	d := newDeploymentWithToken(t)
	d.addReplica(nil)
	p := d.fullPool("p")
	p.setLinks(reset)
	time.Sleep(graceWithToken + defaultRecovery + time.Second)
	p.restoreLinksWaitersFirst()
	p.servesEveryoneInOrder()
}

// The pause is for holders to come back, which they cannot while the links are down again.
func TestAPauseWaitsWhileEveryLinkIsDownASecondTime(t *testing.T) {
	t.Parallel()
	p := deploy(t, "--redis", startRedis(t).URL()).fullPool("p")
	p.setLinks(reset)
	time.Sleep(defaultGrace + time.Second)
	p.wantStatus(http.StatusAccepted, p.replicas[0], "/v1/acquire", wire.Ticket{Pool: "p", ID: "got-through"})
	p.wantStatus(http.StatusOK, p.replicas[0], "/v1/release", wire.Ticket{Pool: "p", ID: "got-through"})
	time.Sleep(defaultRecovery + time.Second)
	p.restoreLinksWaitersFirst()
	p.servesEveryoneInOrder()
}

// An ingress that shuts down does not close every connection at the same moment.
func TestNoWaiterWinsAHoldersSlotAfterTheLinksWentDownHoldersFirst(t *testing.T) {
	t.Parallel()
	p := deploy(t, "--redis", startRedis(t).URL()).fullPool("p")
	ofHolders, ofWaiters := p.links()
	setAll(ofHolders, reset)
	time.Sleep(defaultGrace / 4)
	setAll(ofWaiters, reset)
	p.watchFor(2 * defaultGrace)
	p.restoreLinksWaitersFirst()
	p.servesEveryoneInOrder()
}

// Between its calls, nobody is heard from.
func TestAPauseEndsForAClientThatNeverParks(t *testing.T) {
	t.Parallel()
	d := deploy(t, "--redis", startRedis(t).URL())
	for range 6 {
		if code, _ := d.post(d.replicas[0], "/v1/acquire", ticketIn("p", "patient")); code == http.StatusOK {
			return
		}
		time.Sleep(3 * time.Second)
	}
	t.Error("six calls got no grant")
}
