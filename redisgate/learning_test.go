package redisgate

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"capsvc/wire"
)

// With -v, the simulations print the figures that docs/limits.md gives.

func TestASteadyLimitIsKeptFullWithARefusalAMinute(t *testing.T) {
	eachRequestLength(t, func(t *testing.T, s *simulation) {
		s.refuses = limitOf(3)
		_, settling := s.simulate(3 * time.Minute)
		serving, refusals := s.simulate(10 * time.Minute)
		t.Logf("%d refusals in the first 3 minutes; then %.1f%% in use, and %d in 10 minutes", settling, 100*serving/3, refusals)
		if serving/3 < 0.95 || refusals > 12 || s.gaveUp > 0 {
			t.Errorf("%d agents gave up", s.gaveUp)
		}
	})
}

func TestTheLimitFollowsTheProvidersDownAndUp(t *testing.T) {
	eachRequestLength(t, func(t *testing.T, s *simulation) {
		s.refuses = limitOf(5)
		s.simulate(3 * time.Minute)
		for _, limit := range []int{2, 1} {
			s.refuses = limitOf(limit)
			before := len(s.refusals)
			for s.learnedLimit() > limit {
				s.step()
			}
			refusals := len(s.refusals) - before
			if t.Logf("down to %d after %d refusals", limit, refusals); refusals > 5 {
				t.Fail()
			}
			s.simulate(3 * time.Minute)
		}
		// The worst moment is just after a probe.
		for before := len(s.refusals); len(s.refusals) == before; {
			s.step()
		}
		s.refuses = limitOf(8)
		took := s.timeToServe(8)
		if t.Logf("up to 8 after %v", took); took > 90*time.Second {
			t.Fail()
		}
	})
}

func TestRandomRefusalsCostLittleOfTheCap(t *testing.T) {
	for _, retryAfterMS := range []int64{0, 1000} {
		t.Run(fmt.Sprint("retry after ", retryAfterMS), func(t *testing.T) {
			eachRequestLength(t, func(t *testing.T, s *simulation) {
				s.retryAfterMS, s.refuses = retryAfterMS, func(int) bool { return s.random.IntN(20) == 0 }
				serving, _ := s.simulate(time.Duration(s.requestMS) * 200 * time.Millisecond)
				if t.Logf("%.1f%% in use", 100*serving/simulatedCap); serving/simulatedCap < 0.9 {
					t.Fail()
				}
			})
		})
	}
}

func TestTheLimitSettlesAtWhatAnOutsideClientLeaves(t *testing.T) {
	eachRequestLength(t, func(t *testing.T, s *simulation) {
		outside := 0
		s.refuses = func(serving int) bool { return serving+outside >= 5 }
		s.simulate(2 * time.Minute)
		outside = 2
		s.simulate(2 * time.Minute)
		serving, refusals := s.simulate(3 * time.Minute)
		if t.Logf("%.2f served on average, and %d refusals in 3 minutes", serving, refusals); serving < 2.8 || refusals > 4 {
			t.Fail()
		}
	})
}

func TestTheWholeCapIsBackSoonAfterTheProvidersOutage(t *testing.T) {
	eachRequestLength(t, func(t *testing.T, s *simulation) {
		s.refuses = limitOf(simulatedCap)
		s.simulate(10 * time.Second)
		s.refuses = limitOf(0)
		_, refusals := s.simulate(5 * time.Minute)
		s.refuses = limitOf(simulatedCap)
		took := s.timeToServe(simulatedCap)
		if t.Logf("%d refusals in the outage; the cap is back after %v", refusals, took); took > 90*time.Second {
			t.Fail()
		}
	})
}

func TestARateUsesTheProvidersAllowanceAndIsNeverRefused(t *testing.T) {
	eachRequestLength(t, func(t *testing.T, s *simulation) {
		s.execute(setCall(wire.Settings{Rate: wire.To[wire.Rate]("30/m")}))
		s.refuses = func(int) bool { return len(s.served) >= 30 && s.clock()-s.served[len(s.served)-30] <= 60_000 }
		_, refusals := s.simulate(10 * time.Minute)
		if t.Logf("%d of 300 served, %d refused", len(s.served), refusals); refusals > 0 || len(s.served) < 285 {
			t.Fail()
		}
	})
}

// fillAndRefuse grants four tickets for the model m, and has the first n of them refused.
func (r *clockedPool) fillAndRefuse(n int, retryAfterMS int64) {
	r.execute(setCall(wire.Settings{Cap: wire.To(6), Per: wire.To(wire.PerRequest)}))
	for i := range 4 {
		r.want(wire.Ticket{ID: fmt.Sprint(i), Model: "m"}, wire.Held)
	}
	for i := range n {
		r.execute(refusal(fmt.Sprint(i), "", retryAfterMS))
	}
}

func TestOneReportChangesNothingHoweverOftenItIsRepeated(t *testing.T) {
	eachClockedPool(t, func(t *testing.T, r *clockedPool) {
		r.fillAndRefuse(1, 5000)
		if again := r.execute(refusal("0", "m", 5000)); len(again.events) > 0 || r.list().Models[0].Note != "" {
			t.Errorf("%+v, %+v", again.events, r.list().Models)
		}
	})
}

func TestOneModelsTroubleIsExplainedAndHoldsUpNoOther(t *testing.T) {
	eachClockedPool(t, func(t *testing.T, r *clockedPool) {
		r.fillAndRefuse(2, 1200)
		whys := []string{r.want(wire.Ticket{ID: "a", Model: "m"}, wire.CoolingDown).Why, r.list().Models[0].Note}
		r.want(wire.Ticket{ID: "other", Model: "n"}, wire.Held)
		if due := r.execute().due; due != 1200*time.Millisecond {
			t.Errorf("the next grant is due in %v", due)
		}
		r.now += 1200
		r.want(wire.Ticket{ID: "a"}, wire.Held)
		whys = append(whys, r.want(wire.Ticket{ID: "b", Model: "m"}, wire.LearnedLimit).Why)
		if !slices.Equal(whys, []string{
			"m: cooling down for 2 s",
			"the provider refused above 3 at once (cap 6); cooling down for 2 s",
			"m: the provider refused above 3 at once (cap 6)",
		}) {
			t.Errorf("%q", whys)
		}
		r.execute(setCall(wire.Settings{Adapt: wire.To(false)}))
		r.want(wire.Ticket{ID: "b"}, wire.Held)
	})
}

func TestARetryAfterThatIsLongOrNonsenseStallsNothing(t *testing.T) {
	for retryAfterMS, note := range map[int64]string{
		3_600_000: "somebody's quota is spent for 60 min",
		-5:        "the provider refused above 3 at once (cap 6)",
		1 << 62:   "the provider refused above 3 at once (cap 6)",
	} {
		eachClockedPool(t, func(t *testing.T, r *clockedPool) {
			r.fillAndRefuse(2, retryAfterMS)
			r.want(wire.Ticket{ID: "a", Model: "m"}, wire.Held)
			if got := r.list().Models[0].Note; got != note {
				t.Errorf("%d: %q", retryAfterMS, got)
			}
		})
	}
}

func TestTheClockGoingBackStallsNeitherARateNorACoolDown(t *testing.T) {
	eachClockedPool(t, func(t *testing.T, r *clockedPool) {
		r.fillAndRefuse(2, 1000)
		r.execute(setCall(wire.Settings{Rate: wire.To[wire.Rate]("60/m")}))
		r.want(wire.Ticket{ID: "a"}, wire.Held)
		if got := r.want(wire.Ticket{ID: "b"}, wire.RateLimited); got.Why != "the pool keeps to 60 a minute" {
			t.Errorf("b = %+v", got)
		}
		r.execute(release("b"))
		r.now -= 86_400_000
		r.want(wire.Ticket{ID: "c", Model: "m"}, wire.Held)
	})
}
