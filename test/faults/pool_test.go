package faults

import (
	"fmt"
	"slices"
	"time"

	"capsvc/wire"
)

const (
	defaultLease, defaultGrace, defaultRecovery = 30 * time.Second, 2 * time.Second, 3 * time.Second
	graceWithToken                              = 5 * time.Second
	// shortLease is for a fault that must outlast a lease.
	shortLease = 8 * time.Second

	waiters = 6
)

// A pool is the test's side of one of capsvc's pools: the jobs that hold its slots, and
// those that wait behind them, spread over the replicas.
type pool struct {
	*deployment
	ledger *ledger
	jobs   []*job // unfinished, in order of arrival, so the holders come first
	added  int
	model  string // of the jobs that are added
}

func (d *deployment) newPool(name string) *pool {
	return &pool{deployment: d, ledger: newLedger(d.t, name)}
}

// fullPool gives a pool with every slot held, and six waiters.
func (d *deployment) fullPool(name string) *pool {
	d.t.Helper()
	return d.fullPools(name)[0]
}

// fullPools fills several pools, which sit out their first pause together.
func (d *deployment) fullPools(names ...string) (pools []*pool) {
	d.t.Helper()
	for _, name := range names {
		p := d.newPool(name)
		p.fill()
		pools = append(pools, p)
	}
	for _, p := range pools {
		p.untilListed()
	}
	return pools
}

// fullPoolAfter calls copyState while the last slot is still free, and then fills the pool.
// A Redis that goes back to that copy has a slot to give that is in use.
func (d *deployment) fullPoolAfter(name string, copyState func()) *pool {
	d.t.Helper()
	p := d.newPool(name)
	for range defaultCap - 1 {
		p.addJob()
	}
	p.untilListed()
	copyState()
	p.fill()
	p.untilListed()
	return p
}

// poolOfOne is fullPool for a cap of 1 on it or on the model glm.
func (d *deployment) poolOfOne(name string) *pool {
	p := d.newPool(name)
	p.ledger.cap, p.model = 1, "glm"
	p.fill()
	p.untilListed()
	return p
}

func (p *pool) fill() {
	p.t.Helper()
	for len(p.jobs) < p.ledger.cap+waiters {
		p.addJob()
	}
}

func ticketOf(name string) wire.Ticket { return wire.Ticket{ID: name, User: name} }

func ticketIn(pool, name string) wire.Ticket { return wire.Ticket{Pool: pool, ID: name, User: name} }

// addJob starts a job, as a user of its own, and returns once that has a place.
func (p *pool) addJob() {
	p.t.Helper()
	name := fmt.Sprint("t", p.added)
	j := p.newMachine(p.added).newJob(p.ledger, wire.Ticket{ID: name, User: name, Model: p.model})
	p.jobs, p.added = append(p.jobs, j), p.added+1
	p.background.Go(func() { j.acquire() })
	p.until(name+" has a place", func() bool {
		_, known := p.ledger.lookUp(name)
		return known
	})
}

// untilGranted waits until the oldest jobs hold. With the ledger's check of the cap,
// that leaves no slot for any that came later.
func (p *pool) untilGranted() {
	p.t.Helper()
	for _, j := range p.jobs[:min(p.ledger.cap, len(p.jobs))] {
		p.until(j.ticket.ID+" is granted", j.isHolder)
	}
}

// untilListed waits until each running replica lists just these jobs, with no pause left.
func (p *pool) untilListed() {
	p.t.Helper()
	p.untilGranted()
	for _, r := range p.running() {
		p.until("replica "+r.addr+" lists the holders and the waiters in order", func() bool {
			return p.matches(p.listing(r, p.ledger.pool))
		})
	}
}

func (p *pool) matches(listed wire.Pool) bool {
	if listed.Name == "" || listed.Recovering || listed.Held+listed.Waiting != len(p.jobs) || listed.Held != min(p.ledger.cap, len(p.jobs)) {
		return false
	}
	return slices.EqualFunc(listed.Queue, p.jobs[listed.Held:], func(e wire.Entry, j *job) bool { return e.ID == j.ticket.ID })
}

// releaseOldest frees a slot, and waits for the first waiter to get it.
func (p *pool) releaseOldest() {
	p.t.Helper()
	p.jobs[0].release()
	p.jobs = p.jobs[1:]
	p.untilGranted()
}

// servesEveryoneInOrder is the verdict after a fault: a newcomer goes last, every waiter
// is granted in order of arrival, and no ticket is left behind.
func (p *pool) servesEveryoneInOrder() {
	p.t.Helper()
	p.addJob()
	p.untilListed()
	for len(p.jobs) > 0 {
		p.releaseOldest()
	}
	p.untilListed()
}
