package redisgate

import "time"

// This file keeps the set of pools that a Gate serves within MaxPools.

// shared is what a pool's goroutine lets others know. Gate.mu guards it.
type shared struct {
	// unused is set while the pool has no ticket, no setting of its own and no call to answer.
	unused    bool
	changedAt time.Time
	per       string
	cap       int
	stored    bool  // whether it has a stored setting
	failure   error // of its latest execution
}

// openPool starts a pool's goroutine. The caller holds g.mu.
func (g *Gate) openPool(name string) *pool {
	flags, stored := g.cfg.Pools[name].Or(g.cfg.Defaults), g.state.settings(name)
	p := &pool{
		gate: g, name: name, target: g.target(name), mailbox: mailbox{wake: make(chan struct{}, 1)},
		parked: map[string][]*call{}, sweepDue: true, stored: stored,
		shared: shared{per: *flags.Per.Value, cap: *flags.Cap.Value, stored: stored.any()},
	}
	g.pools[name] = p
	g.cfg.Observer.Opened(name)
	g.tasks.Go(p.serve)
	return p
}

// dropPool has an unused pool's goroutine tidy up and stop. The caller holds g.mu.
func (g *Gate) dropPool(p *pool) {
	delete(g.pools, p.name)
	g.cfg.Observer.Retired(p.name)
	g.changes.Add(1)
	p.wakeUp()
}

// makeRoom says whether there is room for another pool, once the one that has been
// unused for longest has given way. The caller holds g.mu.
func (g *Gate) makeRoom() bool {
	if len(g.pools) >= g.cfg.MaxPools {
		var oldest *pool
		for _, p := range g.pools {
			if p.shared.unused && (oldest == nil || p.shared.changedAt.Before(oldest.shared.changedAt)) {
				oldest = p
			}
		}
		if oldest != nil {
			g.dropPool(oldest)
		}
	}
	return len(g.pools) < g.cfg.MaxPools
}

// noteIfUnused lets an unused pool give way. It does so at once if it has long been
// unused, or if it was opened past the limit.
func (p *pool) noteIfUnused() {
	g := p.gate
	if p.activity != idle && p.activity != retired || len(p.queue) > 0 || p.stored.any() {
		return
	}
	if g.cfg.names(p.name) {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	p.shared.unused = len(p.inbox) == 0
	if p.shared.unused && g.pools[p.name] == p && (p.activity == retired || len(g.pools) > g.cfg.MaxPools) {
		g.dropPool(p)
	}
}

// watch makes sure that a pool is swept and listed.
func (g *Gate) watch(name string) { _ = g.send(name, pastLimit, func(*pool) {}) }

// roster returns the pools that this Gate serves.
func (g *Gate) roster() map[string]shared {
	g.mu.Lock()
	defer g.mu.Unlock()
	roster := make(map[string]shared, len(g.pools))
	for name, p := range g.pools {
		roster[name] = p.shared
	}
	return roster
}

// sendToAll has every pool's goroutine call message.
func (g *Gate) sendToAll(message func(*pool)) {
	for name := range g.roster() {
		_ = g.send(name, pastLimit, message)
	}
}
