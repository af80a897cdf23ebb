//go:build unix

package cli

import (
	"strconv"
	"testing"

	"capsvc/wire"
)

// nested is a script that runs another under capsvc run. That one has no single quotes.
func nested(pool, script string) string {
	return `"$CAPSVC" run --pool ` + pool + ` -- sh -c '` + script + `'`
}

func TestNestedRunsUseTheOuterSlot(t *testing.T) {
	d := newDesk(t)
	inner := `"$CAPSVC" run --pool q -- "$CAPSVC" run --pool " P" -- "$CAPSVC" status`
	d.run(nested("p", inner)+" && "+nested("p", "exit 5")).exits(5).prints("p: 1 of 1 held, 0 waiting", "q: 1 of 1 held")
	d.equal(len(d.pool().Recent), 1)
}

func TestParallelNestedRunsFillTheCapAndNoMore(t *testing.T) {
	for _, limit := range []int{1, 3} {
		t.Run("cap "+strconv.Itoa(limit), func(t *testing.T) {
			d := newDesk(t, "--cap", strconv.Itoa(limit))
			job := d.run("for i in 1 2 3 4 5 6; do " + nested("p", counted) + " & done; wait")
			d.untilPoolHas(limit, 6-limit)
			d.untilCountedStart(limit)
			d.write("go", "")
			job.exits(0)
			d.equal(d.peak(6), limit)
			d.equal(d.pool().Held+d.pool().Waiting, 0)
		})
	}
}

func TestANestedRunThatOutlivesTheOuterOneCountsByItself(t *testing.T) {
	d := newDesk(t)
	d.run(nested("p", "echo > up; "+await("go"))+" & "+await("up"), "--label", "outer").exits(0)
	d.untilPoolHas(1, 0)
	d.equal(d.pool().Holders[0].Label, "sh")
	d.write("go", "")
	d.untilPoolHas(0, 0)
}

func TestARunStartedAfterTheOuterOneEndedQueues(t *testing.T) {
	d := newDesk(t)
	d.run("(" + await("go") + "; " + nested("p", "echo > ran") + ") &").exits(0)
	d.take(wire.Ticket{ID: "other"})
	d.write("go", "")
	d.untilPoolHas(1, 1)
	d.equal(d.file("ran"), "")
	d.give("other")
	d.untilFile("ran")
}

func TestEvictingTheOuterRunStopsTheNestedOne(t *testing.T) {
	d := newDesk(t)
	d.write("family.sh", family)
	d.evictFamily(d.run(nested("p", ". ./family.sh"), "--kill-after", "2s"))
}
