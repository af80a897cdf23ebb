package faults

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"capsvc/wire"
)

// queueUp adds waiters of 50 users and 20 models, who never call again.
func (d *deployment) queueUp(r *replica, pool string, tickets int) {
	const users, models = 50, 20
	var callers sync.WaitGroup
	for user := range users {
		callers.Go(func() {
			for i := range tickets / users {
				ticket := wire.Ticket{Pool: pool, ID: fmt.Sprint(user, "-", i), User: fmt.Sprint("u", user), Model: fmt.Sprint("m", i%models)}
				if code, body := d.post(r, "/v1/acquire", ticket); code != http.StatusAccepted {
					d.t.Errorf("a waiter got %d %s", code, body)
					return
				}
			}
		})
	}
	callers.Wait()
}

func TestLongListingsNeitherLapseAHolderNorHoldUpAnAcquire(t *testing.T) {
	for name, patience := range map[string]time.Duration{"abandoned": time.Second, "awaited": time.Minute} {
		t.Run(name, func(t *testing.T) {
			const lease = 4 * time.Second
			redis, d := startRedis(t), newDeployment(t)
			flags := []string{"--redis", redis.URL(), "--order", "fair", "--cap", "1", "--recovery", "0s"}
			r := d.addReplica(nil, append(flags, "--lease", lease.String())...)
			d.newMachine(0).newJob(newLedger(t, "p"), ticketOf("holder")).acquire()
			d.queueUp(d.addReplica(nil, append(flags, "--lease", "1h")...), "p", 5000)

			ctx, stopReading := context.WithCancel(t.Context())
			defer stopReading()
			read := func() {
				for range 150 {
					d.background.Go(func() {
						ctx, cancel := context.WithTimeout(ctx, patience)
						defer cancel()
						d.call(ctx, r, http.MethodGet, "/slots?limit=1000", nil)
					})
				}
				time.Sleep(time.Second)
			}
			promptly(t, "an acquire", func() time.Duration {
				read()
				began := time.Now()
				d.wantStatus(http.StatusAccepted, r, "/v1/acquire", ticketIn("p", "newcomer"))
				return time.Since(began)
			})
			time.Sleep(lease)
			stopReading()
			d.until("the pool is listed", func() bool { return d.listing(r, "p").Name != "" })
			if holders := d.listing(r, "p").Holders; len(holders) != 1 || holders[0].ID != "holder" || d.metric(r, `capsvc_adoptions_total{pool="p"}`) > 0 {
				t.Errorf("the holder lapsed, and the holders are %+v", holders)
			}
		})
	}
}

func TestALongListingOnTheEmbeddedStoreStartsNoPause(t *testing.T) {
	d := newDeployment(t)
	r := d.addReplica(nil, "--order", "fair", "--cap", "1", "--lease", "1h")
	d.newMachine(0).newJob(newLedger(t, "p"), ticketOf("holder")).acquire()
	d.queueUp(r, "p", 1000)
	if code, body := d.get(r, "/slots?limit=1000"); code != http.StatusOK {
		t.Fatalf("the listing got %d %s", code, body)
	}
	if d.metric(r, `capsvc_pool_recovering{pool="p"}`) != 0 {
		t.Error("the pool pauses")
	}
}
