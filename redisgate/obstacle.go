package redisgate

import (
	"fmt"

	"capsvc/wire"
)

// An obstacle is why a ticket waits, as why_waiting in scripts.lua gives it.
type obstacle struct {
	reason    string
	cap, held int
}

func (r *row) obstacle() obstacle {
	return obstacle{reason: r.oneOf(wire.PoolFull, wire.ModelFull, wire.UserCap, wire.Paused, wire.Recovering), cap: r.int(), held: r.int()}
}

// explain puts the obstacle of a ticket for that model into words. Every client shows these.
func (o obstacle) explain(model string) string {
	use := fmt.Sprintf("(%d of %d held)", o.held, o.cap)
	switch o.reason {
	case wire.Paused:
		return "the pool is paused"
	case wire.Recovering:
		return "the pool is recounting its holders"
	case wire.ModelFull:
		return model + ": the model is at its cap " + use
	case wire.UserCap:
		return "the user is at their cap " + use
	case wire.PoolFull:
		return "the pool is full " + use
	}
	return o.reason
}
