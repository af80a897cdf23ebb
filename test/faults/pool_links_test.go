package faults

import (
	"context"
	"time"
)

// watchFor reads the pool as a dashboard or Prometheus would, which is no sign of its clients.
func (p *pool) watchFor(duration time.Duration) {
	for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		p.listing(p.replicas[0], p.ledger.pool)
	}
}

func (p *pool) setLinks(f fault) {
	for _, j := range p.jobs {
		j.link.set(f)
	}
}

// restoreLinksWaitersFirst has a waiter call a second before any holder can.
func (p *pool) restoreLinksWaitersFirst() {
	ofHolders, ofWaiters := p.links()
	setAll(ofWaiters, healthy)
	waiter := p.jobs[len(ofHolders)]
	known, _ := p.ledger.lookUp(waiter.ticket.ID)
	p.until("a waiter is answered", func() bool {
		ctx, cancel := context.WithTimeout(p.t.Context(), time.Second)
		defer cancel()
		_, err := waiter.client.Acquire(ctx, known.Ticket)
		return err == nil
	})
	time.Sleep(time.Second)
	setAll(ofHolders, healthy)
	// A waiter that is still in a silent call would be passed over, as any that is away.
	p.until("every job has a call parked", func() bool {
		parked := 0
		for _, r := range p.replicas {
			parked += int(p.metric(r, "capsvc_parked_requests"))
		}
		return parked >= len(p.jobs)
	})
}

// links gives the holders' links, and the waiters'.
func (p *pool) links() (ofHolders, ofWaiters []*proxy) {
	var all []*proxy
	for _, j := range p.jobs {
		all = append(all, j.link)
	}
	return all[:p.ledger.cap], all[p.ledger.cap:]
}
