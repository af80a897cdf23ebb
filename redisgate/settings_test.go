package redisgate

import (
	"fmt"
	"testing"

	"capsvc/wire"
)

func TestWhileFlagsDisagreeTheLowerLimitsAndTheOlderOrderHold(t *testing.T) {
	eachClockedPool(t, func(t *testing.T, old *clockedPool) {
		old.fill(3)
		newer := old.otherReplica(func(c *Config) {
			c.Defaults.Cap, c.Defaults.Order, c.Defaults.UserCap = wire.To(4), wire.To(wire.Fair), wire.To(1)
			c.Defaults.Models = wire.To(wire.ModelCaps{"m": new(2)})
		})
		disagrees := func(when string) {
			if p := newer.list(); p.Cap != 1 || p.Held != 1 || p.UserCap != 1 || p.Models[0].Cap != 2 || p.Order != wire.FIFO || !p.FlagsDiffer {
				t.Fatalf("%s: %+v", when, p)
			}
		}
		for range 2 {
			newer.pass(6000)
			disagrees("while the old replica runs")
			old.now = newer.now
			old.execute()
		}
		newer.now += 5000
		newer.pass(8000)
		disagrees("when Redis has been away from both")
		newer.pass(1500)
		if p := newer.list(); p.Cap != 4 || p.Order != wire.Fair || p.FlagsDiffer {
			t.Errorf("when it has gone: %+v", p)
		}
	})
}

func TestARequestPoolIsFairWithNoUserCapUnlessThoseAreSet(t *testing.T) {
	eachClockedPool(t, func(t *testing.T, r *clockedPool) {
		for _, step := range []struct {
			changes wire.Settings
			want    string
		}{
			{wire.Settings{Cap: wire.To(9)}, "subagent fifo 2"},
			{wire.Settings{Per: wire.To(wire.PerRequest)}, "request fair 0"},
			{wire.Settings{Order: wire.To(wire.FIFO), UserCap: wire.To(3)}, "request fifo 3"},
			{wire.Settings{Per: wire.Setting[string]{Given: true}}, "subagent fifo 3"},
		} {
			r.execute(setCall(step.changes))
			if p := r.list(); fmt.Sprint(p.Per, " ", p.Order, " ", p.UserCap) != step.want {
				t.Errorf("want %s: %+v", step.want, p)
			}
		}
	})
}

func TestRaisingThePoolsUserCapReachesThoseWhoWaitAlready(t *testing.T) {
	eachClockedPool(t, func(t *testing.T, r *clockedPool) {
		r.execute(setCall(wire.Settings{Cap: wire.To(9), UserCap: wire.To(1)}))
		r.want(wire.Ticket{ID: "a"}, wire.Held)
		r.want(wire.Ticket{ID: "own cap", UserCap: 1}, wire.UserCap)
		r.want(wire.Ticket{ID: "b"}, wire.UserCap)
		r.execute(setCall(wire.Settings{UserCap: wire.To(3)}))
		r.want(wire.Ticket{ID: "b"}, wire.Held)
		r.want(wire.Ticket{ID: "own cap"}, wire.UserCap)
	})
}

func TestModelsPastTheLimitAreServedAndStillTakeACap(t *testing.T) {
	eachClockedPool(t, func(t *testing.T, r *clockedPool) {
		r.execute(setCall(wire.Settings{Cap: wire.To(9)}))
		var many []*call
		for i := range 120 {
			many = append(many, pollCall("acquire", "x", wire.Ticket{ID: fmt.Sprint(i), User: "greedy", Model: fmt.Sprint(i)}))
		}
		r.execute(many...)
		r.want(wire.Ticket{ID: "a", User: "other", Model: "new"}, wire.Held)
		if p := r.list(); len(p.Models) > 100 || p.Holders[2].Model != "new" {
			t.Errorf("%d models, and %+v", len(p.Models), p.Holders)
		}
		r.execute(setCall(wire.Settings{Models: wire.To(wire.ModelCaps{"new": new(1)})}))
		r.catchUp()
		r.want(wire.Ticket{ID: "b", User: "other", Model: "new"}, wire.ModelFull)
	})
}
