package faults

import (
	"bytes"
	"fmt"
	"net/http"
	"testing"

	"capsvc/wire"
)

func TestPoolsThatNobodyUsesGiveWayAtTheLimit(t *testing.T) {
	t.Parallel()
	const maxPools = 5
	onEachStore(t, []string{"--max-pools", fmt.Sprint(maxPools), "--recovery", "100ms"}, func(t *testing.T, d *deployment) {
		d.storeSettings(d.replicas[0], "configured")
		busy := d.fullPool("busy")
		for i := range 4 * maxPools {
			r, ticket := d.replicas[i%len(d.replicas)], ticketIn(fmt.Sprint("job-", i), "ci")
			// A new pool is in use until its first pause is over, so a client may have to ask again.
			d.until("there is room for pool "+ticket.Pool, func() bool {
				code, _ := d.post(r, "/v1/acquire", ticket)
				return code == http.StatusOK || code == http.StatusAccepted
			})
			d.wantStatus(http.StatusOK, r, "/v1/release", ticket)
			d.wantStatus(http.StatusOK, r, "/v1/release", ticketIn(fmt.Sprint("unknown-", i), "ci"))
		}
		for _, r := range d.replicas {
			d.until("the last pools' first pauses are over", func() bool {
				_, listing := d.get(r, "/slots?format=text")
				return !bytes.Contains(listing, []byte("RECOVERING"))
			})
		}
		d.fullPool("new").servesEveryoneInOrder()
		busy.servesEveryoneInOrder()
		d.wantStatus(http.StatusAccepted, d.replicas[0], "/v1/acquire", ticketIn("configured", "paused"))
		d.untilSettingsListed("configured")
	})
}

func TestOneUsersModelNamesKeepNobodyElseOut(t *testing.T) {
	onEachStore(t, []string{"--recovery", "0s"}, func(t *testing.T, d *deployment) {
		for i := range 150 {
			d.post(d.replicas[0], "/v1/acquire", wire.Ticket{Pool: "p", ID: fmt.Sprint(i), User: "careless", Model: fmt.Sprint("m", i)})
		}
		ticket := wire.Ticket{Pool: "p", ID: "x", User: "another", Model: "glm"}
		d.wantStatus(http.StatusOK, d.replicas[0], "/v1/acquire", ticket)
	})
}

func TestRunningWorkIsAdoptedPastEveryLimit(t *testing.T) {
	for name, c := range map[string]struct {
		args    []string
		tickets int
		// vary makes a ticket differ from the others in what the limit counts.
		vary func(*wire.Ticket)
	}{
		"pools":            {[]string{"--max-pools", "3"}, 10, func(ticket *wire.Ticket) { ticket.Pool = ticket.ID }},
		"tickets":          {[]string{"--max-tickets", "3"}, 10, func(ticket *wire.Ticket) { ticket.User = ticket.ID }},
		"a user's tickets": {[]string{"--max-user-tickets", "3"}, 10, func(*wire.Ticket) {}},
		"models":           {nil, 110, func(ticket *wire.Ticket) { ticket.Model = ticket.ID }},
	} {
		t.Run(name, func(t *testing.T) {
			onEachStore(t, c.args, func(t *testing.T, d *deployment) {
				want := map[string]int{}
				for i := range c.tickets {
					ticket := wire.Ticket{Pool: "p", ID: fmt.Sprint("n", i), User: "ann"}
					c.vary(&ticket)
					d.wantStatus(http.StatusOK, d.replicas[i%len(d.replicas)], "/v1/renew", ticket)
					want[ticket.Pool]++
				}
				for pool, holders := range want {
					if held := d.listing(d.replicas[0], pool).Held; held != holders {
						t.Errorf("pool %s has %d of its %d holders", pool, held, holders)
					}
				}
			})
		})
	}
}
