package redisgate

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"capsvc/internal/redistest"
	"capsvc/wire"
)

// A simulation is the real script, on a simulated clock, between a provider and more
// agents than there are slots. Its times are in milliseconds since it began.
type simulation struct {
	*clockedPool
	random    *rand.Rand
	requestMS int64 // on average
	// refuses decides on a request that comes while so many are being served.
	refuses      func(serving int) bool
	retryAfterMS int64

	began    int64
	due      []simulated
	agents   map[string]simulatedAgent // by the id of their ticket
	nextWake int64

	serving   int
	busyMS    int64   // the sum over time of serving
	served    []int64 // when each request began
	refusals  []int64
	gaveUp    int // agents that were refused six times running, as opencode 1.19 allows
	ticketIDs int
}

type simulatedAgent struct {
	place    int64
	refusals int
}

type simulated struct {
	at  int64
	act func() *call
}

const simulatedCap = 16

// eachRequestLength simulates long requests, and short ones.
func eachRequestLength(t *testing.T, test func(t *testing.T, s *simulation)) {
	for _, length := range []time.Duration{8 * time.Second, time.Second} {
		t.Run(length.String(), func(t *testing.T) {
			if testing.Short() && length == time.Second {
				t.Skip("it makes many requests")
			}
			t.Parallel()
			cfg := DefaultConfig()
			cfg.Defaults.Cap, cfg.Defaults.Per, cfg.Recovery, cfg.Lease = wire.To(simulatedCap), wire.To(wire.PerRequest), 0, time.Hour
			r := newClockedPool(t, redistest.Start(t).URL(), "p", cfg)
			s := &simulation{
				clockedPool: r, random: rand.New(rand.NewPCG(1, 2)), requestMS: length.Milliseconds(), retryAfterMS: 1000,
				began: r.now, agents: map[string]simulatedAgent{},
			}
			for range 2 * simulatedCap {
				s.askAfter(0, simulatedAgent{})
			}
			test(t, s)
		})
	}
}

func limitOf(n int) func(int) bool { return func(serving int) bool { return serving >= n } }

func (s *simulation) clock() int64 { return s.now - s.began }

func (s *simulation) after(ms int64, act func() *call) {
	s.due = append(s.due, simulated{s.now + ms, act})
}

func (s *simulation) askAfter(ms int64, agent simulatedAgent) {
	s.after(ms, func() *call {
		s.ticketIDs++
		id := fmt.Sprint(s.ticketIDs)
		agent.place = cmp.Or(agent.place, s.now*1000)
		s.agents[id] = agent
		c := pollCall("acquire", "x", wire.Ticket{ID: id, Model: "m", Place: agent.place})
		c.poll.parksWhile = wire.Waiting
		return c
	})
}

// send is a granted request's way to the provider and back.
func (s *simulation) send(id string) {
	agent := s.agents[id]
	delete(s.agents, id)
	s.after(5+s.random.Int64N(50), func() *call {
		if !s.refuses(s.serving) {
			s.serving, s.served = s.serving+1, append(s.served, s.clock())
			s.after(s.requestMS/2+s.random.Int64N(s.requestMS), func() *call {
				s.serving--
				s.askAfter(0, simulatedAgent{})
				return release(id)
			})
			return nil
		}
		s.refusals = append(s.refusals, s.clock())
		if agent.refusals++; agent.refusals == 6 {
			s.gaveUp, agent = s.gaveUp+1, simulatedAgent{}
		}
		s.after(20, func() *call {
			s.askAfter(cmp.Or(s.retryAfterMS, 2000), agent)
			return refusal(id, "m", s.retryAfterMS)
		})
		return nil
	})
}

// step moves on to the next thing that happens: a call, a sweep, or a timed grant.
func (s *simulation) step() {
	next := slices.MinFunc(append(s.due, simulated{at: max(s.nextWake, s.now)}), func(a, b simulated) int { return cmp.Compare(a.at, b.at) })
	s.busyMS += int64(s.serving) * (next.at - s.now)
	s.now = next.at
	var batch []*call
	if i := slices.IndexFunc(s.due, func(e simulated) bool { return e.at == s.now }); i >= 0 {
		act := s.due[i].act
		s.due = slices.Delete(s.due, i, i+1)
		if batch = append(batch, act()); batch[0] == nil {
			return
		}
	}
	r := s.execute(batch...)
	s.nextWake = s.now + (min(cmp.Or(r.due, busySweep), busySweep) + time.Millisecond - 1).Milliseconds()
	for _, e := range r.events {
		if e.kind == Granted {
			s.send(e.id)
		}
	}
}

// simulate goes on for so long, and gives the average number being served, and the refusals.
func (s *simulation) simulate(d time.Duration) (serving float64, refusals int) {
	from, busy, refused := s.now, s.busyMS, len(s.refusals)
	for s.now < from+d.Milliseconds() {
		s.step()
	}
	return float64(s.busyMS-busy) / float64(s.now-from), len(s.refusals) - refused
}

// timeToServe goes on until n are being served, and gives how long that took.
func (s *simulation) timeToServe(n int) time.Duration {
	from := s.now
	for s.serving < n && s.now < from+600_000 {
		s.step()
	}
	return time.Duration(s.now-from) * time.Millisecond
}

func (s *simulation) learnedLimit() int { return cmp.Or(s.listFirst(0).Models[0].Limit, simulatedCap) }
