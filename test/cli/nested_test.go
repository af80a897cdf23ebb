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
	f := newFixture(t)
	inner := `"$CAPSVC" run --pool q -- "$CAPSVC" run --pool " P" -- "$CAPSVC" status`
	f.run(nested("p", inner)+" && "+nested("p", "exit 5")).exits(5).prints("p: 1 of 1 held, 0 waiting", "q: 1 of 1 held")
	f.equal(len(f.pool().Recent), 1)
}

func TestParallelNestedRunsFillTheCapAndNoMore(t *testing.T) {
	for _, limit := range []int{1, 3} {
		t.Run("cap "+strconv.Itoa(limit), func(t *testing.T) {
			f := newFixture(t, "--cap", strconv.Itoa(limit))
			job := f.run("for i in 1 2 3 4 5 6; do " + nested("p", counted) + " & done; wait")
			f.untilPoolHas(limit, 6-limit)
			f.untilCountedStart(limit)
			f.write("go", "")
			job.exits(0)
			f.equal(f.peak(6), limit)
			f.equal(f.pool().Held+f.pool().Waiting, 0)
		})
	}
}

func TestANestedRunThatOutlivesTheOuterOneCountsByItself(t *testing.T) {
	f := newFixture(t)
	f.run(nested("p", "echo > up; "+await("go"))+" & "+await("up"), "--label", "outer").exits(0)
	f.untilPoolHas(1, 0)
	f.equal(f.pool().Holders[0].Label, "sh")
	f.write("go", "")
	f.untilPoolHas(0, 0)
}

func TestANestedRunThatOutlivesTheOuterOneKeepsItsSlotFromAWaiter(t *testing.T) {
	f := newFixture(t)
	outer := f.run(nested("p", "echo > up; "+await("go")) + " & " + await("end-outer"))
	f.untilFile("up")
	f.acquire(wire.Ticket{ID: "waiter"})
	f.write("end-outer", "")
	outer.exits(0)
	f.equal(f.acquire(wire.Ticket{ID: "waiter"}).State, wire.Waiting)
	f.equal(f.pool().Held, 1)
	f.write("go", "")
	f.untilPoolHas(1, 0)
	f.equal(f.pool().Holders[0].ID, "waiter")
}

func TestTheCommandIsGivenTheInnermostHolderOfEachPool(t *testing.T) {
	f := newFixture(t)
	f.env = []string{"CAPSVC_WITHIN=p=gone&other=outer"}
	f.run(`echo "$CAPSVC_WITHIN" > within; `+await("never"), "--pool", " P ")
	within := f.untilFile("within")
	f.equal(within, "other=outer&p="+f.pool().Holders[0].ID)
}

func TestARunStartedAfterTheOuterOneEndedQueues(t *testing.T) {
	f := newFixture(t)
	f.run("(" + await("go") + "; " + nested("p", "echo > ran") + ") &").exits(0)
	f.acquire(wire.Ticket{ID: "other"})
	f.write("go", "")
	f.untilPoolHas(1, 1)
	f.equal(f.file("ran"), "")
	f.release("other")
	f.untilFile("ran")
}

func TestEvictingTheOuterRunStopsTheNestedOne(t *testing.T) {
	f := newFixture(t)
	f.write("tree.sh", processTree)
	f.evictProcessTree(f.run(nested("p", ". ./tree.sh"), "--kill-after", "2s"))
}

func TestKillingTheOuterRunStopsTheNestedOneBeforeTheSlotIsFree(t *testing.T) {
	f := newFixture(t, "--grace", "2s")
	f.write("tree.sh", processTree)
	job := f.run(nested("p", ". ./tree.sh")+"; true", "--kill-after", "3s")
	f.untilFile("child")
	f.untilFile("stubborn")
	f.must(job.Process.Kill())
	f.expectGoneBeforeNextGrant("child", "stubborn")
}

func TestARunInsideAProxyOnItsPoolIsRefusedRatherThanDeadlocked(t *testing.T) {
	f := newFixture(t, "--alias", "p2=p")
	proxied := func(script string) *process {
		return f.capsvc("proxy", "--pool", "P2", "--upstream", f.url, "--", "sh", "-c", script)
	}
	proxied(nested("p", "echo >ran")).exits(125).says("leave out capsvc run")
	f.equal(f.file("ran"), "")
	proxied(nested("q", "exit 5")).exits(5)
}
