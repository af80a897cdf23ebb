package redisgate

import (
	"testing"
	"time"

	"capsvc/wire"
)

// eachLimitedPool gives a pool of 2 with that rate.
func eachLimitedPool(t *testing.T, rate wire.Rate, test func(t *testing.T, r *clockedPool)) {
	eachStore(t, func(t *testing.T, address string) {
		cfg := DefaultConfig()
		cfg.Defaults.Cap, cfg.Defaults.Per, cfg.Recovery, cfg.Lease = wire.To(2), wire.To(wire.PerRequest), 0, time.Hour
		if rate != "" {
			cfg.Defaults.Rate = wire.To(rate)
		}
		test(t, newClockedPool(t, address, "p", cfg))
	})
}

func teamTicket(id, within string) wire.Ticket {
	return wire.Ticket{ID: id, User: "u", Within: within, Proxy: wire.TeamProxy}
}

func TestOneGrantPaysTheRateForOneRequestThroughAnyNumberOfProxies(t *testing.T) {
	eachLimitedPool(t, "1/m", func(t *testing.T, r *clockedPool) {
		r.want(wire.Ticket{ID: "plugin", User: "u"}, wire.Held)
		r.want(wire.Ticket{ID: "personal", User: "u", Within: "plugin", Proxy: wire.PersonalProxy}, wire.Held)
		r.want(teamTicket("team", "personal"), wire.Held)
		r.execute(release("team"))
		r.want(teamTicket("second", "personal"), wire.RateLimited)
		r.execute(release("second"), release("personal"))
		r.want(teamTicket("third", "plugin"), wire.RateLimited)
	})
}

func TestNeitherAnOldGrantNorAnAdoptionPaysTheRate(t *testing.T) {
	eachLimitedPool(t, "1/m", func(t *testing.T, r *clockedPool) {
		r.want(wire.Ticket{ID: "saved", User: "u"}, wire.Held)
		r.pass(6000)
		r.want(teamTicket("a", "saved"), wire.RateLimited)
		r.ask("renew", wire.Ticket{ID: "made-up", User: "u"})
		r.want(teamTicket("b", "made-up"), wire.PoolFull)
	})
}

func TestARefusalThatALenderAndItsProxyBothReportCountsOnce(t *testing.T) {
	for _, order := range [][]string{{"plugin", "proxy"}, {"proxy", "plugin"}} {
		eachLimitedPool(t, "", func(t *testing.T, r *clockedPool) {
			r.want(wire.Ticket{ID: "plugin", User: "u"}, wire.Held)
			r.want(teamTicket("proxy", "plugin"), wire.Held)
			r.execute(refusal(order[0], "", 9000), refusal(order[1], "", 9000))
			r.want(wire.Ticket{ID: "next"}, wire.Held)
			r.execute(refusal("next", "", 9000))
			r.want(wire.Ticket{ID: "after-two"}, wire.CoolingDown)
		})
	}
}

func TestAdoptedLendersTakeATeamProxyUpToTheCapAndNoFurther(t *testing.T) {
	eachLimitedPool(t, "", func(t *testing.T, r *clockedPool) {
		for _, id := range []string{"a", "b", "c"} {
			r.ask("renew", wire.Ticket{ID: id, User: "u"})
		}
		r.want(teamTicket("in-c", "c"), wire.Held)
		r.want(teamTicket("in-b", "b"), wire.Held)
		r.want(teamTicket("in-a", "a"), wire.PoolFull)
		r.execute(release("in-c"))
		r.want(teamTicket("in-a", "a"), wire.Held)
	})
}
