package redisgate

import (
	"cmp"
	"math"
	"slices"

	"capsvc/wire"
)

// A model is the rules of the gate written the slow, obvious way: one list of tickets,
// counted and sorted afresh for each decision. Its times are in milliseconds, and a client
// is heard from at each of its steps.
type model struct {
	cfg     Config
	now     int64
	tickets []*modelTicket // in order of arrival
	markers map[string]modelMarker
	served  map[string]int
	grants  int

	pauseLeft  int64
	heardSince int64

	cap, userCap  int // a userCap of 0 is not set
	modelCaps     map[string]int
	order, per    string // an empty order is not set
	paused, adapt bool

	learned              map[string]*modelLearning
	intervalMS, rateUsed int64 // an intervalMS of 0 is no rate
}

type modelTicket struct {
	wire.Ticket
	held, adopted bool
	lender        *modelTicket // whose slot it uses, if it is held
	grant         int          // which of the pool's grants it had
	proxied       bool         // it has lent to a proxy's ticket
	paidAt        int64        // when its grant used the rate, or 0
	caller        string
	lapses        int64
}

type modelMarker struct {
	reason string
	at     int64
}

func (m *model) first(matches func(*modelTicket) bool) *modelTicket {
	if i := slices.IndexFunc(m.tickets, matches); i >= 0 {
		return m.tickets[i]
	}
	return nil
}

func (m *model) find(id string) *modelTicket {
	return m.first(func(t *modelTicket) bool { return t.ID == id })
}

func (m *model) marker(id string) string {
	if marker, ok := m.markers[id]; ok && m.now-marker.at < 600_000 {
		return marker.reason
	}
	return ""
}

func (m *model) fair() bool { return m.order == wire.Fair || m.order == "" && m.per == wire.PerRequest }

func (m *model) userCapOf(t *modelTicket) int {
	if m.per == wire.PerRequest {
		return cmp.Or(t.UserCap, m.userCap, math.MaxInt)
	}
	return cmp.Or(t.UserCap, m.userCap, m.cfg.SubagentUserCap)
}

// holding counts the holders of the whole pool, of t's model and of t's user.
func (m *model) holding(t *modelTicket) (pool, model, user int) {
	for _, other := range m.tickets {
		if other.held && other.Model == t.Model && (other.lender == nil || other.lender.Model != t.Model) {
			model++
		}
		if other.held && other.lender == nil {
			if pool++; other.User == t.User {
				user++
			}
		}
	}
	return pool, model, user
}

func class(t *modelTicket) int { return slices.Index([]string{wire.High, "", wire.Low}, t.Priority) }

func (m *model) queue() []*modelTicket {
	queue := slices.DeleteFunc(slices.Clone(m.tickets), func(t *modelTicket) bool { return t.held })
	slices.SortStableFunc(queue, func(a, b *modelTicket) int {
		return cmp.Or(cmp.Compare(class(a), class(b)), cmp.Compare(a.Place, b.Place))
	})
	return queue
}

func (m *model) subqueueHead(t *modelTicket) *modelTicket {
	queue := m.queue()
	return queue[slices.IndexFunc(queue, func(other *modelTicket) bool {
		return other.User == t.User && other.Model == t.Model && other.Priority == t.Priority && (other.UserCap == 0) == (t.UserCap == 0)
	})]
}

func (m *model) obstacle(t *modelTicket) string {
	switch pool, _, user := m.holding(t); {
	case m.paused:
		return wire.Paused
	case m.pauseLeft > 0:
		return wire.Recovering
	case pool >= m.cap:
		return wire.PoolFull
	case m.modelObstacle(t) != "":
		return m.modelObstacle(t)
	case user >= m.userCapOf(m.subqueueHead(t)):
		return wire.UserCap
	case !m.rateAllows():
		return wire.RateLimited
	}
	return ""
}

func (m *model) hold(t, lender *modelTicket) {
	m.grants++
	if t.held, t.lender, t.grant = true, lender, m.grants; lender != nil {
		t.Model, lender.proxied = cmp.Or(t.Model, lender.Model), lender.proxied || t.Proxy != ""
	} else if m.fair() {
		m.served[t.User] = m.grants
	}
}

func (m *model) borrowerOf(t *modelTicket) *modelTicket {
	return m.first(func(other *modelTicket) bool { return other.lender == t })
}

func (m *model) freeLender(t *modelTicket) *modelTicket {
	if lender := m.find(t.Within); lender != nil && lender.held && m.borrowerOf(lender) == nil {
		return lender
	}
	return nil
}

// barred says whether a --team proxy's ticket may not borrow now.
func (m *model) barred(t *modelTicket) bool {
	requests := 0
	for _, other := range m.tickets {
		if other.held && other.Proxy == wire.TeamProxy {
			requests++
		}
	}
	return t.Proxy == wire.TeamProxy && (m.paused || m.pauseLeft > 0 || requests >= m.cap)
}

// sortByRank puts first the ticket of the user who goes first under fair, class by class.
func (m *model) sortByRank(tickets []*modelTicket) {
	slices.SortStableFunc(tickets, func(a, b *modelTicket) int {
		_, _, heldByA := m.holding(a)
		_, _, heldByB := m.holding(b)
		return cmp.Or(cmp.Compare(class(a), class(b)), cmp.Compare(heldByA, heldByB), cmp.Compare(m.served[a.User], m.served[b.User]))
	})
}

// next gives the ticket to grant, if any, and its lender, if any.
func (m *model) next() (t, lender *modelTicket) {
	asked := map[string]bool{}
	for _, t := range m.queue() {
		lender, first, obstacle := m.freeLender(t), !asked[t.Within], m.modelObstacle(t)
		asked[t.Within] = true
		if lender != nil && first && !m.barred(t) && (m.paidFor(t) || m.rateAllows()) && (obstacle == "" || obstacle != wire.CoolingDown && t.Model == lender.Model) {
			return t, lender
		}
	}
	allowed := slices.DeleteFunc(m.queue(), func(t *modelTicket) bool { return m.obstacle(t) != "" || m.subqueueHead(t) != t })
	if len(allowed) == 0 {
		return nil, nil
	}
	if m.fair() {
		m.sortByRank(allowed)
	}
	return allowed[0], nil
}

func (m *model) grant() {
	for t, lender := m.next(); t != nil; t, lender = m.next() {
		m.hold(t, lender)
		m.noteGrant(t)
		m.useRate(t)
	}
}

// listed is the queue as its positions have it: under fair, each class a round of users at a time.
func (m *model) listed() []*modelTicket {
	queue := m.queue()
	if !m.fair() {
		return queue
	}
	// Users of equal rank go in the order of their first tickets.
	round, userOrder, rounds, firsts := map[*modelTicket]int{}, map[*modelTicket]int{}, map[[2]string]int{}, map[[2]string]int{}
	m.sortByRank(queue)
	for i, t := range queue {
		key := [2]string{t.Priority, t.User}
		firsts[key] = cmp.Or(firsts[key], i+1)
		round[t], userOrder[t] = rounds[key], firsts[key]
		rounds[key]++
	}
	slices.SortFunc(queue, func(a, b *modelTicket) int {
		return cmp.Or(cmp.Compare(class(a), class(b)), cmp.Compare(round[a], round[b]), cmp.Compare(userOrder[a], userOrder[b]))
	})
	return queue
}

func (m *model) advance(ms int64, lostKey bool) {
	const silence = 750
	if m.now += ms; ms > silence {
		m.heardSince = m.now
	}
	var pause int64
	if lostKey {
		pause = m.cfg.Recovery.Milliseconds()
	}
	lapsed := slices.DeleteFunc(slices.Clone(m.tickets), func(t *modelTicket) bool { return t.lapses > m.now })
	slices.SortFunc(lapsed, func(a, b *modelTicket) int { return cmp.Or(cmp.Compare(a.lapses, b.lapses), cmp.Compare(a.ID, b.ID)) })
	for _, t := range lapsed {
		if m.remove(t); t.held {
			pause = max(pause, m.cfg.Recovery.Milliseconds()-(m.now-m.heardSince))
		}
	}
	if pause > 0 {
		m.pauseLeft = max(m.pauseLeft, pause)
	} else {
		m.pauseLeft -= min(ms, silence)
	}
	m.updateLearning()
}

func (m *model) register(ticket wire.Ticket, caller string, adopt bool) {
	t := m.find(ticket.ID)
	if t == nil {
		if m.marker(ticket.ID) != "" {
			return
		}
		t = &modelTicket{Ticket: ticket}
		t.Place = cmp.Or(t.Place, m.now*1000+999) // later than any place yet given
		m.tickets = append(m.tickets, t)
	}
	t.caller, t.lapses = caller, m.now+m.cfg.Lease.Milliseconds()
	if adopt && !t.held {
		lender := m.freeLender(t)
		t.adopted = lender == nil
		m.hold(t, lender)
	}
}

// remove takes a ticket out. Its borrower inherits what it had.
func (m *model) remove(t *modelTicket) {
	if borrower := m.borrowerOf(t); borrower != nil {
		borrower.lender, borrower.adopted = t.lender, t.adopted
		if t.lender != nil && borrower.Proxy != "" {
			t.lender.proxied = true
		}
	}
	m.tickets = slices.DeleteFunc(m.tickets, func(other *modelTicket) bool { return other == t })
}

func (m *model) finish(t *modelTicket, reason string) {
	if borrower := m.borrowerOf(t); borrower != nil && reason == wire.Evicted {
		m.finish(borrower, reason)
	}
	m.remove(t)
	m.markers[t.ID] = modelMarker{reason, m.now}
}

func (m *model) release(r wire.Release) {
	switch t := m.find(r.ID); {
	case t != nil && t.proxied:
		m.finish(t, wire.Released)
	case t != nil && t.held:
		m.noteOutcome(t.Model, t, r.Throttled, r.RetryAfterMS)
		m.finish(t, wire.Released)
	case t != nil:
		if r.Throttled {
			m.noteOutcome(t.Model, nil, true, r.RetryAfterMS)
		}
		m.finish(t, wire.Cancelled)
	case m.marker(r.ID) == "":
		if r.Throttled {
			m.noteOutcome(r.Model, nil, true, r.RetryAfterMS)
		}
		m.markers[r.ID] = modelMarker{wire.Cancelled, m.now}
	}
}

func (m *model) cut(id, caller string) {
	if t := m.find(id); t != nil && t.caller == caller {
		t.lapses = min(t.lapses, m.now+m.cfg.Grace.Milliseconds())
	}
}

func (m *model) evict(id, user string) {
	for _, t := range slices.Clone(m.tickets) {
		if t.ID == id || t.User == user && t.lender == nil {
			m.finish(t, wire.Evicted)
		}
	}
}

// status leaves out places, which are opaque, and the words and figures of a reason.
func (m *model) status(id string) wire.Status {
	t := m.find(id)
	if t == nil {
		return finished(m.marker(id))
	}
	if t.held {
		pool, model, user := m.holding(t)
		limit, capped := m.modelCaps[t.Model]
		t.adopted = t.adopted && (pool > m.cap || capped && model > limit || user > m.userCapOf(t))
		return wire.Status{State: wire.Held, Over: t.adopted}
	}
	return wire.Status{State: wire.Waiting, Reason: m.obstacle(t), Position: slices.Index(m.listed(), t) + 1}
}
