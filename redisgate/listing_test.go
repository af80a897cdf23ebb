package redisgate

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"capsvc/wire"
)

func TestAListThatIsCutShortKeepsTheOldestHolders(t *testing.T) {
	eachClockedPool(t, func(t *testing.T, r *clockedPool) {
		r.execute(setCall(wire.Settings{Cap: wire.To(3)}))
		for _, name := range []string{"z", "a", "m"} {
			r.acquire(name, name)
		}
		if got := ids(r.listFirst(2).Holders); !slices.Equal(got, []string{"z", "a"}) {
			t.Errorf("holders = %v", got)
		}
	})
}

func TestAFairQueueIsListedAsItIsServed(t *testing.T) {
	eachClockedPool(t, func(t *testing.T, r *clockedPool) {
		r.execute(setCall(wire.Settings{Order: wire.To(wire.Fair)}))
		for _, ticket := range strings.Fields("a0x a1x a2x a3x a4y b1x b2x b3y") {
			r.ask("acquire", wire.Ticket{ID: ticket[:2], User: ticket[:1], Model: ticket[2:]})
		}
		want := strings.Fields("b1 a1 b2 a2 b3 a3 a4")
		for i, id := range want {
			if got, listed := r.acquire(id, ""), ids(r.listFirst(i+1).Queue); got.Position != i+1 || !slices.Equal(listed, want[:i+1]) {
				t.Errorf("%s is at %d, and the first %d are %v", id, got.Position, i+1, listed)
			}
		}
		if served := r.serveAll()[1:]; !slices.Equal(served, want) {
			t.Errorf("served %v", served)
		}
	})
}

func TestPositionsAmongVeryManyUsersAreClose(t *testing.T) {
	eachClockedPool(t, func(t *testing.T, r *clockedPool) {
		r.execute(setCall(wire.Settings{Order: wire.To(wire.Fair), Paused: wire.To(true)}))
		var calls []*call
		for i := range 450 {
			calls = append(calls, pollCall("acquire", "x", wire.Ticket{ID: fmt.Sprint(i), User: fmt.Sprint(i % 150)}))
			calls[i].poll.parksWhile = wire.Waiting
		}
		r.execute(calls...)
		for _, i := range []int{0, 149, 150, 260, 449} {
			if got := r.acquire(fmt.Sprint(i), "").Position; got < i-1 || got > i+3 {
				t.Errorf("ticket %d is at %d", i+1, got)
			}
		}
	})
}
