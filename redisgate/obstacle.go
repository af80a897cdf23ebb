package redisgate

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"capsvc/wire"
)

// An obstacle is why a ticket waits, as why_waiting in lua/waiters.lua gives it.
type obstacle struct {
	reason    string
	cap, held int

	coolDownMS    int64     // for wire.CoolingDown
	configuredCap int       // for wire.LearnedLimit
	rate          wire.Rate // for wire.RateLimited
}

func (r *row) obstacle() obstacle {
	reason := r.oneOf(wire.PoolFull, wire.ModelFull, wire.UserCap, wire.Paused, wire.Recovering, wire.LearnedLimit, wire.CoolingDown, wire.RateLimited)
	o := obstacle{reason: reason, cap: r.int(), held: r.int()}
	switch reason {
	case wire.CoolingDown:
		o.coolDownMS = r.int64()
	case wire.LearnedLimit:
		o.configuredCap = r.int()
	default:
		o.rate = wire.Rate(r.text())
	}
	return o
}

// explain puts the obstacle of a ticket for that model into words. Every client shows these.
func (o obstacle) explain(model string) string {
	use := fmt.Sprintf("(%d of %d held)", o.held, o.cap)
	if model != "" {
		model += ": "
	}
	switch o.reason {
	case wire.Paused:
		return "the pool is paused"
	case wire.Recovering:
		return "the pool is recounting its holders"
	case wire.PoolFull:
		return "the pool is full " + use
	case wire.UserCap:
		return "the user is at their cap " + use
	case wire.ModelFull:
		return model + "the model is at its cap " + use
	case wire.LearnedLimit:
		return model + refusedAbove(o.cap, o.configuredCap)
	case wire.CoolingDown:
		return model + coolingDown(o.coolDownMS)
	case wire.RateLimited:
		return "the pool keeps to " + o.rate.InWords()
	}
	return o.reason
}

// learnedNote puts into words what has been learned of a model, in a pool of that cap.
func learnedNote(m wire.Model, poolCap int) string {
	var notes []string
	if m.Limit > 0 {
		notes = append(notes, refusedAbove(m.Limit, min(cmp.Or(m.Cap, poolCap), poolCap)))
	}
	if m.CoolDownMS > 0 {
		notes = append(notes, coolingDown(m.CoolDownMS))
	}
	if m.QuotaMS > 0 {
		notes = append(notes, fmt.Sprintf("somebody's quota is spent for %d min", roundUp(m.QuotaMS, time.Minute)))
	}
	return strings.Join(notes, "; ")
}

func refusedAbove(limit, configuredCap int) string {
	return fmt.Sprintf("the provider refused above %d at once (cap %d)", limit, configuredCap)
}

func coolingDown(ms int64) string {
	return fmt.Sprintf("cooling down for %d s", roundUp(ms, time.Second))
}

func roundUp(ms int64, unit time.Duration) int64 {
	return (ms + unit.Milliseconds() - 1) / unit.Milliseconds()
}
