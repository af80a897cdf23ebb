package faults

import (
	"fmt"
	"slices"
	"time"

	"capsvc/wire"
)

const (
	defaultLease, defaultGrace, defaultRecovery = 30 * time.Second, 2 * time.Second, 3 * time.Second

	waiters = 6
)

// A scene is a full pool under default flags: live holders, and waiters behind them,
// spread over the replicas.
type scene struct {
	*team
	ledger *ledger
	line   []*client // in order of arrival, so the holders come first
	joined int
}

func (tm *team) newScene(pool string) *scene {
	return &scene{team: tm, ledger: newLedger(tm.t, pool)}
}

func (tm *team) fill(pool string) *scene {
	tm.t.Helper()
	return tm.fillAll(pool)[0]
}

// fillAll fills several pools, which sit out their first pause together.
func (tm *team) fillAll(pools ...string) (scenes []*scene) {
	tm.t.Helper()
	for _, pool := range pools {
		s := tm.newScene(pool)
		s.crowd()
		scenes = append(scenes, s)
	}
	for _, s := range scenes {
		s.settle()
	}
	return scenes
}

// fillAfter calls copyState while the last slot is still free, and then fills the pool.
// A Redis that goes back to that copy has a slot to give that is in use.
func (tm *team) fillAfter(pool string, copyState func()) *scene {
	tm.t.Helper()
	s := tm.newScene(pool)
	for range defaultCap - 1 {
		s.join()
	}
	s.settle()
	copyState()
	s.crowd()
	s.settle()
	return s
}

func (s *scene) crowd() {
	s.t.Helper()
	for len(s.line) < defaultCap+waiters {
		s.join()
	}
}

func ticketOf(name string) wire.Ticket { return wire.Ticket{ID: name, User: name} }

// join adds a client, as a user of its own, and returns once that has a place.
func (s *scene) join() {
	s.t.Helper()
	name := fmt.Sprint("t", s.joined)
	c := s.newClient(s.ledger, s.joined, ticketOf(name))
	s.line, s.joined = append(s.line, c), s.joined+1
	s.clients.Go(func() {
		if c.acquire() {
			c.keep()
		}
	})
	s.until(name+" has a place", func() bool {
		_, known := s.ledger.lookUp(name)
		return known
	})
}

// granted waits until the front of the line holds. With the ledger's check of the cap,
// that leaves no slot for anyone further back.
func (s *scene) granted() {
	s.t.Helper()
	for _, c := range s.line[:min(defaultCap, len(s.line))] {
		s.until(c.ticket.ID+" is granted", func() bool {
			e, _ := s.ledger.lookUp(c.ticket.ID)
			return e.held
		})
	}
}

// settle waits until each running replica lists just the line, with no pause left.
func (s *scene) settle() {
	s.t.Helper()
	s.granted()
	for _, r := range s.replicas {
		s.until("replica "+r.addr+" lists the holders and the waiters in order", func() bool {
			return r.Cmd.ProcessState != nil || s.listedIn(s.pool(r, s.ledger.pool))
		})
	}
}

func (s *scene) listedIn(p wire.Pool) bool {
	if p.Name == "" || p.Recovering || p.Held+p.Waiting != len(s.line) || p.Held != min(defaultCap, len(s.line)) {
		return false
	}
	return slices.EqualFunc(p.Queue, s.line[p.Held:], func(e wire.Entry, c *client) bool { return e.ID == c.ticket.ID })
}

// advance releases the oldest holder, and waits for the next in line to get its slot.
func (s *scene) advance() {
	s.t.Helper()
	s.line[0].release()
	s.line = s.line[1:]
	s.granted()
}

// carriesOn is the verdict after a fault: a newcomer goes last, everybody is served in
// turn, and no ticket is left behind.
func (s *scene) carriesOn() {
	s.t.Helper()
	s.join()
	s.settle()
	for len(s.line) > 0 {
		s.advance()
	}
	s.settle()
}
