package redisgate

import (
	"cmp"
	"slices"

	"capsvc/wire"
)

// A model is the rules of the gate written the slow, obvious way: one list of tickets,
// counted and sorted afresh for each decision. Its times are in milliseconds.
type model struct {
	cfg         Config
	now         int64
	pausedUntil int64
	tickets     []*modelTicket // in order of arrival
	markers     map[string]modelMarker
	served      map[string]int
	grants      int

	cap       int
	modelCaps map[string]int
	order     string
	paused    bool
}

type modelTicket struct {
	wire.Ticket
	held, adopted bool
	caller        string
	lapses        int64
}

type modelMarker struct {
	reason string
	at     int64
}

func (m *model) find(id string) *modelTicket {
	if i := slices.IndexFunc(m.tickets, func(t *modelTicket) bool { return t.ID == id }); i >= 0 {
		return m.tickets[i]
	}
	return nil
}

func (m *model) marker(id string) string {
	if marker, ok := m.markers[id]; ok && m.now-marker.at < 600_000 {
		return marker.reason
	}
	return ""
}

// holding counts the holders of the whole pool, of t's model and of t's user.
func (m *model) holding(t *modelTicket) (pool, model, user int) {
	for _, other := range m.tickets {
		if other.held {
			pool++
			if other.Model == t.Model {
				model++
			}
			if other.User == t.User {
				user++
			}
		}
	}
	return pool, model, user
}

func (m *model) queue() []*modelTicket {
	queue := slices.DeleteFunc(slices.Clone(m.tickets), func(t *modelTicket) bool { return t.held })
	slices.SortStableFunc(queue, func(a, b *modelTicket) int { return cmp.Compare(a.Place, b.Place) })
	return queue
}

func (m *model) subqueueHead(t *modelTicket) *modelTicket {
	queue := m.queue()
	return queue[slices.IndexFunc(queue, func(other *modelTicket) bool { return other.User == t.User && other.Model == t.Model })]
}

func (m *model) obstacle(t *modelTicket) string {
	pool, model, user := m.holding(t)
	switch limit, capped := m.modelCaps[t.Model]; {
	case m.paused:
		return wire.Paused
	case m.now < m.pausedUntil:
		return wire.Recovering
	case pool >= m.cap:
		return wire.PoolFull
	case capped && model >= limit:
		return wire.ModelFull
	case user >= m.subqueueHead(t).UserCap:
		return wire.UserCap
	}
	return ""
}

func (m *model) hold(t *modelTicket) {
	t.held = true
	if m.grants++; m.order == wire.Fair {
		m.served[t.User] = m.grants
	}
}

func (m *model) grant() {
	for {
		allowed := slices.DeleteFunc(m.queue(), func(t *modelTicket) bool { return m.obstacle(t) != "" || m.subqueueHead(t) != t })
		if len(allowed) == 0 {
			return
		}
		if m.order == wire.Fair {
			slices.SortStableFunc(allowed, func(a, b *modelTicket) int {
				_, _, heldByA := m.holding(a)
				_, _, heldByB := m.holding(b)
				return cmp.Or(cmp.Compare(heldByA, heldByB), cmp.Compare(m.served[a.User], m.served[b.User]))
			})
		}
		m.hold(allowed[0])
	}
}

func (m *model) advance(ms int64, lostKey bool) {
	m.now += ms
	if lostKey || ms > 1000 && (len(m.tickets) > 0 || m.now-ms < m.pausedUntil) {
		m.pausedUntil = m.now + m.cfg.Recovery.Milliseconds()
	}
	m.tickets = slices.DeleteFunc(m.tickets, func(t *modelTicket) bool { return t.lapses <= m.now })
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
		t.adopted = true
		m.hold(t)
	}
}

func (m *model) finish(t *modelTicket, reason string) {
	m.tickets = slices.DeleteFunc(m.tickets, func(other *modelTicket) bool { return other == t })
	m.markers[t.ID] = modelMarker{reason, m.now}
}

func (m *model) release(id string) {
	switch t := m.find(id); {
	case t != nil && t.held:
		m.finish(t, wire.Released)
	case t != nil:
		m.finish(t, wire.Cancelled)
	case m.marker(id) == "":
		m.markers[id] = modelMarker{wire.Cancelled, m.now}
	}
}

func (m *model) cut(id, caller string) {
	if t := m.find(id); t != nil && t.caller == caller {
		t.lapses = min(t.lapses, m.now+m.cfg.Grace.Milliseconds())
	}
}

func (m *model) evict(id, user string) {
	for _, t := range slices.Clone(m.tickets) {
		if t.ID == id || t.User == user {
			m.finish(t, wire.Evicted)
		}
	}
}

// status leaves out places, which are opaque, and under fair, positions, which are estimates.
func (m *model) status(id string) wire.Status {
	t := m.find(id)
	if t == nil {
		return finished(m.marker(id))
	}
	if t.held {
		pool, model, user := m.holding(t)
		limit, capped := m.modelCaps[t.Model]
		t.adopted = t.adopted && (pool > m.cap || capped && model > limit || user > t.UserCap)
		return wire.Status{State: wire.Held, Over: t.adopted}
	}
	status := wire.Status{State: wire.Waiting, Reason: m.obstacle(t)}
	if m.order == wire.FIFO {
		status.Position = slices.Index(m.queue(), t) + 1
	}
	return status
}
