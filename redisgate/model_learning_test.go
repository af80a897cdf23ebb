package redisgate

import (
	"cmp"
	"slices"

	"capsvc/wire"
)

// This file is the model's form of the learned limit and of the rate.

type modelLearning struct {
	limit               int // 0 while there is none
	releases            []modelRelease
	streak, streaks     int
	coolUntil           int64
	probe               int // the number of the grant that is on trial, or 0
	probeAt, patienceMS int64
	ceiling             int
}

type modelRelease struct {
	at      int64
	refused bool
}

func (m *model) configuredCap(name string) int { return min(cmp.Or(m.modelCaps[name], m.cap), m.cap) }

func (m *model) learning(name string) *modelLearning {
	if m.learned[name] == nil {
		m.learned[name] = &modelLearning{}
	}
	return m.learned[name]
}

// updateLearning lets probes hold with time, and drops the limits that have reached their caps.
func (m *model) updateLearning() {
	for name, l := range m.learned {
		if m.now >= l.probeAt {
			l.probe = 0
		}
		if l.probe == 0 && l.limit >= m.configuredCap(name) {
			l.limit, l.ceiling = 0, 0
		}
	}
	if !m.adapt {
		clear(m.learned)
	}
}

func (m *model) modelObstacle(t *modelTicket) string {
	_, held, _ := m.holding(t)
	l := m.learning(t.Model)
	switch limit, capped := m.modelCaps[t.Model]; {
	case m.now < l.coolUntil:
		return wire.CoolingDown
	case capped && held >= limit:
		return wire.ModelFull
	case l.limit > 0 && (held > l.limit || held == l.limit && m.now < l.probeAt):
		return wire.LearnedLimit
	}
	return ""
}

func (m *model) rateAllows() bool { return m.intervalMS == 0 || m.now >= m.rateUsed+m.intervalMS }

func (m *model) noteGrant(t *modelTicket) {
	if _, held, _ := m.holding(t); m.learning(t.Model).limit > 0 && held > m.learning(t.Model).limit {
		l := m.learning(t.Model)
		l.limit, l.probe, l.probeAt = l.limit+1, t.grant, m.now+2000
	}
}

// paidFor says whether the grant of the ticket that t is within has used the rate for t.
func (m *model) paidFor(t *modelTicket) bool {
	return t.Proxy != "" && m.now-m.find(t.Within).paidAt <= 5000
}

func (m *model) useRate(t *modelTicket) {
	paidAt := m.now
	if t.lender != nil && m.paidFor(t) {
		paidAt, t.lender.paidAt = t.lender.paidAt, 0
	} else if m.intervalMS > 0 {
		m.rateUsed = max(m.rateUsed+m.intervalMS, m.now-2)
	}
	if m.intervalMS > 0 {
		t.paidAt = paidAt
	}
}

// noteOutcome takes in the end of a request, by a holder t or by none.
func (m *model) noteOutcome(name string, t *modelTicket, refused bool, retryAfterMS int64) {
	if !m.adapt || retryAfterMS > 60_000 {
		return
	}
	l := m.learning(name)
	onTrial := t != nil && l.probe > 0 && t.grant >= l.probe
	if refused {
		recentRefusal := func(r modelRelease) bool { return r.refused && m.now-r.at <= 60_000 }
		if !slices.ContainsFunc(l.releases, recentRefusal) {
			l.streaks = 0
		}
		if l.streak++; !slices.ContainsFunc(l.releases[max(0, len(l.releases)-3):], recentRefusal) {
			if l.streak = 1; !onTrial {
				l.streaks++
			}
		}
	}
	l.releases = append(l.releases, modelRelease{m.now, refused})
	before := min(cmp.Or(l.limit, m.cap), m.configuredCap(name))
	switch {
	case !refused && onTrial:
		l.probe, l.probeAt = 0, 0
		return
	case refused && onTrial:
		l.limit--
	case refused && (l.streak >= 3 || l.streak == 2 && l.streaks <= 4):
		_, inUse, _ := m.holding(&modelTicket{Ticket: wire.Ticket{Model: name}})
		l.limit, l.coolUntil = min(before, max(inUse-1, (before+1)/2)), max(l.coolUntil, m.now+retryAfterMS)
	default:
		return
	}
	if l.patienceMS = min(2*l.patienceMS, 60_000); l.limit >= before || l.limit != l.ceiling {
		l.patienceMS = 2000
	}
	l.ceiling, l.probe, l.probeAt = l.limit, 0, m.now+l.patienceMS
}
