package redisgate

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"capsvc/wire"
)

func TestRandomCallsAgreeWithAPlainModel(t *testing.T) {
	eachStore(t, func(t *testing.T, address string) {
		seeds := uint64(30)
		if address == Embedded {
			seeds = 4
		}
		compared := map[string]int{}
		for seed := range seeds {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { compareWithModel(t, address, seed, compared) })
		}
		for _, reason := range []string{wire.ModelFull, wire.UserCap, wire.LearnedLimit, wire.CoolingDown, wire.RateLimited} {
			if compared[reason] == 0 && address != Embedded {
				t.Errorf("no ticket ever waited for %s", reason)
			}
		}
	})
}

// compareWithModel adds to compared how often each reason was given.
func compareWithModel(t *testing.T, address string, seed uint64, compared map[string]int) {
	cfg := DefaultConfig()
	cfg.Lease, cfg.Grace, cfg.Recovery = 8*time.Second, 300*time.Millisecond, 200*time.Millisecond
	cfg.Defaults.Per = wire.To([]string{wire.PerSubagent, wire.PerRequest}[seed%2])
	r := newClockedPool(t, address, fmt.Sprint(seed), cfg)
	r.execute()
	m := &model{
		cfg: cfg, now: r.now, pauseLeft: 200, heardSince: r.now, cap: *cfg.Defaults.Cap.Value, per: *cfg.Defaults.Per.Value,
		markers: map[string]modelMarker{}, served: map[string]int{}, modelCaps: map[string]int{},
		adapt: true, learned: map[string]*modelLearning{},
	}
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), model: m, refusals: []int{0, 15, 50}[seed%3], places: []int64{1}}
	for step := range 300 {
		elapsed, lostKey := 1+g.Int64N(150), false
		switch g.IntN(60) {
		case 0:
			elapsed = 1001 + g.Int64N(5000)
		case 1:
			lostKey = r.redis.Del(t.Context(), r.key(pick(g, "holders", "queue", "lanes", "ready", "rotation", "users"))).Val() == 1
		}
		r.now += elapsed
		m.advance(elapsed, lostKey)
		calls := g.batch()
		m.grant()
		for i, answer := range r.execute(calls...).answers {
			if calls[i].poll == nil {
				continue
			}
			id := calls[i].poll.ticket.ID
			got := r.status(answer, "")
			if got.Place != 0 {
				m.find(id).Place, g.places = got.Place, append(g.places, got.Place)
			}
			compared[got.Reason]++
			got.Place, got.Cap, got.Held, got.Why = 0, 0, 0, ""
			if want := m.status(id); got != want {
				t.Fatalf("step %d: %s of %s = %+v, want %+v", step, calls[i].op, id, got, want)
			}
		}
		if diff := cmp.Diff(m.summary(), summarize(r.list())); diff != "" {
			t.Fatalf("step %d: the pool differs (-model +script):\n%s", step, diff)
		}
	}
	if m.grants < 30 {
		t.Errorf("only %d grants were compared", m.grants)
	}
	r.now += cfg.Lease.Milliseconds()
	r.execute()
	for _, name := range r.keysInUse() {
		if !slices.Contains([]string{"record", "markers", "served", "recent", "journal"}, name) {
			t.Errorf("%s is left after every lease lapsed", name)
		}
	}
}

type summary struct {
	Held, Waiting int
	States        map[string]string
	Queue         []string
}

func summarize(p wire.Pool) summary {
	s := summary{Held: p.Held, Waiting: p.Waiting, States: map[string]string{}}
	for _, e := range p.Holders {
		s.States[e.ID] = wire.Held
	}
	for _, e := range p.Queue {
		s.States[e.ID], s.Queue = e.Reason, append(s.Queue, e.ID)
	}
	return s
}

func (m *model) summary() summary {
	var p wire.Pool
	for _, t := range m.tickets {
		if t.held && t.lender == nil {
			p.Holders = append(p.Holders, wire.Entry{ID: t.ID})
		}
	}
	for _, t := range m.listed() {
		p.Queue = append(p.Queue, wire.Entry{ID: t.ID, Reason: m.obstacle(t)})
	}
	p.Held, p.Waiting = len(p.Holders), len(p.Queue)
	return summarize(p)
}

// A generator makes random calls, and applies each to the model as it does.
type generator struct {
	*rand.Rand
	model    *model
	refusals int // in a hundred releases
	ids      int
	places   []int64
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) user() string      { return pick(g, "a", "a b", "ab", "é") }
func (g *generator) modelName() string { return pick(g, "", "1", "m/x") }

func (g *generator) batch() (calls []*call) {
	if g.IntN(15) == 0 {
		return []*call{g.set()}
	}
	for range 1 + g.IntN(4) {
		calls = append(calls, g.call())
	}
	return calls
}

func (g *generator) call() *call {
	m := g.model
	id, caller := fmt.Sprint("t", g.IntN(g.ids+2)), pick(g, "x", "y")
	if len(m.tickets) > 0 && g.IntN(4) > 0 {
		id = pick(g, m.tickets...).ID
	}
	switch n := g.IntN(100); {
	case n < 55 && len(m.tickets) < 40:
		if n > 15 {
			g.ids++
			id = fmt.Sprint("t", g.ids)
		}
		op := pick(g, "acquire", "acquire", "acquire", "acquire", "acquire", "acquire", "acquire", "renew")
		t := wire.Ticket{ID: id, User: g.user(), Model: g.modelName(), UserCap: pick(g, 0, 0, 1, 2, 3), Place: pick(g, 0, 0, pick(g, g.places...))}
		t.Priority = pick(g, "", "", wire.High, wire.Low)
		t.Proxy = pick(g, "", wire.PersonalProxy, wire.TeamProxy)
		if g.IntN(5) == 0 {
			t.Within = "unknown"
			if holder := m.first(func(t *modelTicket) bool { return t.held && g.IntN(2) == 0 }); holder != nil {
				t.Within = holder.ID
			}
		}
		m.register(t, caller, op == "renew")
		return pollCall(op, caller, t)
	case n < 65:
		m.cut(id, caller)
		return &call{op: "cut", args: []any{id, caller}}
	case n < 67:
		m.evict(id, "")
		return evictCall(wire.Eviction{ID: id})
	case n < 68:
		user := g.user()
		m.evict("", user)
		return evictCall(wire.Eviction{User: user})
	default:
		if holder := slices.IndexFunc(m.tickets, func(t *modelTicket) bool { return t.held }); holder >= 0 && n > 75 {
			id = m.tickets[holder].ID
		}
		r := wire.Release{Ticket: wire.Ticket{ID: id, Model: g.modelName()}, Throttled: g.IntN(100) < g.refusals}
		if r.Throttled {
			r.RetryAfterMS = pick[int64](g, 0, 0, 300, 3_600_000)
		}
		m.release(r)
		return releaseCall(r, AnyTicket)
	}
}

func (g *generator) set() *call {
	m := g.model
	m.cap, m.paused = 1+g.IntN(6), g.IntN(8) == 0
	changes := wire.Settings{Cap: wire.To(m.cap), Paused: wire.To(m.paused)}
	switch g.IntN(8) {
	case 0, 1:
		m.order = pick(g, wire.FIFO, wire.Fair)
		changes.Order = wire.To(m.order)
	case 2:
		m.order, m.userCap, changes.Order.Given, changes.UserCap.Given = "", 0, true, true
	case 3:
		m.per = pick(g, wire.PerSubagent, wire.PerRequest)
		changes.Per = wire.To(m.per)
	case 4:
		m.userCap = 1 + g.IntN(3)
		changes.UserCap = wire.To(m.userCap)
	case 5:
		m.intervalMS, changes.Rate = 103, wire.To[wire.Rate]("10/s")
	case 6:
		m.intervalMS, changes.Rate = 0, wire.To(wire.NoRate)
	case 7:
		m.adapt = g.IntN(4) > 0
		changes.Adapt = wire.To(m.adapt)
	}
	switch name, limit := pick(g, "1", "m/x"), 1+g.IntN(2); g.IntN(4) {
	case 0:
		clear(m.modelCaps)
		changes.Models.Given = true
	case 1:
		delete(m.modelCaps, name)
		changes.Models = wire.To(map[string]*int{name: nil})
	default:
		m.modelCaps[name] = limit
		changes.Models = wire.To(map[string]*int{name: &limit})
	}
	m.updateLearning()
	return setCall(changes)
}
