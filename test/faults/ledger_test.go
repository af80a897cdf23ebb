package faults

import (
	"cmp"
	"sync"
	"testing"

	"capsvc/wire"
)

// The flags' defaults.
const defaultCap, defaultUserCap = 4, 2

// A ledger is the clients' own record of one pool, and judges each grant as a client learns of it.
// A ticket holds from when its client is told so until that client decides to release it.
// That lies inside the time for which capsvc counts it, so a slow machine raises no alarm.
type ledger struct {
	t         *testing.T
	pool      string
	cap       int
	userCap   int
	modelCaps map[string]int
	// onlyPoolCap is set if only the pool's cap ever delays a ticket, so all go by place.
	// Otherwise that is promised only of one user's tickets for one model.
	onlyPoolCap bool

	mu     sync.Mutex
	live   map[string]entry
	grants int
}

type entry struct {
	wire.Ticket
	held bool
}

func newLedger(t *testing.T, pool string) *ledger {
	return &ledger{t: t, pool: pool, cap: defaultCap, userCap: defaultUserCap, onlyPoolCap: true, live: map[string]entry{}}
}

func (l *ledger) setCap(n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cap = n
}

func (l *ledger) waits(ticket wire.Ticket) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.live[ticket.ID] = entry{Ticket: ticket}
}

// holds checks the caps and the order. Replies can overtake each other, but each unfinished
// ticket that was ahead of this one must have a slot by now, whether it knows or not.
func (l *ledger) holds(ticket wire.Ticket) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.live[ticket.ID] = entry{Ticket: ticket, held: true}
	var inPool, ofUser, ofModel, ahead int
	for _, other := range l.live {
		sameUser, sameModel := other.User == ticket.User, other.Model == ticket.Model
		inPool += count(other.held)
		ofUser += count(other.held && sameUser)
		ofModel += count(other.held && sameModel)
		ahead += count(other.Place < ticket.Place && (l.onlyPoolCap || sameUser && sameModel))
	}
	l.grants++

	modelCap := cmp.Or(l.modelCaps[ticket.Model], l.cap)
	if inPool > l.cap || ofUser > l.userCap || ofModel > modelCap {
		l.t.Errorf("over the cap: with %s, pool %s has %d holders of %d, its user %d of %d, its model %d of %d",
			ticket.ID, l.pool, inPool, l.cap, ofUser, l.userCap, ofModel, modelCap)
	}
	room := l.cap
	if !l.onlyPoolCap {
		room = min(l.userCap, modelCap)
	}
	if ahead >= room {
		l.t.Errorf("out of order: %s was granted in pool %s with %d unfinished tickets ahead of it", ticket.ID, l.pool, ahead)
	}
}

func (l *ledger) leaves(ticket wire.Ticket) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.live, ticket.ID)
}

func (l *ledger) lookUp(id string) (e entry, known bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e, known = l.live[id]
	return e, known
}

func (l *ledger) grantCount() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.grants
}

func count(is bool) int {
	if is {
		return 1
	}
	return 0
}
