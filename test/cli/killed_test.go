//go:build unix

package cli

import (
	"syscall"
	"testing"
	"time"

	"capsvc/wire"
)

func TestKillingRunStopsAllThatItsCommandStartedBeforeTheSlotIsFree(t *testing.T) {
	for name, sign := range map[string]int{"its process": 1, "its process group": -1} {
		t.Run(name, func(t *testing.T) {
			// The child that ignores SIGTERM outlives the grace.
			f := newFixture(t, "--grace", "2s")
			job := f.run(`(sleep 60 & echo $! > orphan); `+processTree, "--kill-after", "4s")
			f.untilFile("child")
			f.untilFile("stubborn")
			f.untilParked(1)
			f.must(syscall.Kill(sign*job.Process.Pid, syscall.SIGKILL))
			f.expectGoneBeforeNextGrant("child", "stubborn", "orphan")
			f.equal(f.file("cleaned"), "\n")
		})
	}
}

// expectGoneBeforeNextGrant takes names of files that hold process ids.
func (f *fixture) expectGoneBeforeNextGrant(pidFiles ...string) {
	f.Helper()
	f.until("the slot is free", func() bool {
		return f.acquire(wire.Ticket{ID: "next", WaitMS: time.Second.Milliseconds()}).State == wire.Held
	})
	for _, name := range pidFiles {
		if isRunning(f.untilFile(name)) {
			f.Errorf("%s runs uncounted", name)
		}
	}
}

func TestAScriptThatDiesOfSIGTERMLeavesNoChildUncounted(t *testing.T) {
	f := newFixture(t)
	job := f.run(`sh -c 'trap "echo TERM >> got" TERM; echo $$ > child; `+await("never")+`'; true`, "--kill-after", "1s")
	f.untilFile("child")
	f.must(job.Process.Signal(syscall.SIGTERM))
	f.expectGoneBeforeNextGrant("child")
	job.exits(128 + 15)
	f.equal(f.file("got"), "TERM\n")
}

func TestWhatACommandLeavesInTheBackgroundIsNotStopped(t *testing.T) {
	f := newFixture(t)
	f.run("(" + await("go") + "; echo > alive) &").exits(0)
	f.write("go", "")
	f.untilFile("alive")
}
