//go:build unix

package cli

import (
	"testing"

	"capsvc/wire"
)

func TestRunsStartInOrderOfPriority(t *testing.T) {
	f := newFixture(t)
	f.acquire(wire.Ticket{ID: "other"})
	f.env = []string{"CAPSVC_PRIORITY= Low\r\n"}
	jobs := []*process{
		f.run("printf l >> order").says("position 1"),
		f.run("printf n >> order", "--priority", "normal").says("position 1"),
		f.run("printf h >> order", "--priority", "HIGH").says("position 1"),
	}
	f.release("other")
	for _, job := range jobs {
		job.exits(0)
	}
	f.equal(f.file("order"), "hnl")
	f.run("true", "--priority", "urgent").exits(2).says("high, normal or low")
}

func TestOnlyALowPriorityPassesToTheCommand(t *testing.T) {
	f := newFixture(t)
	f.run(`echo "[$CAPSVC_PRIORITY]"`, "--priority", "low").exits(0).prints("[low]")
	f.run(`echo "[$CAPSVC_PRIORITY]"`, "--priority", "high").exits(0).prints("[]")
}

func TestARunHoldsOneSlotInARequestPool(t *testing.T) {
	f := newFixture(t, "--per", "request")
	first := f.run("echo > up; " + await("go"))
	f.untilFile("up")
	second := f.run("true").says("position 1")
	f.untilPoolHas(1, 1)
	f.write("go", "")
	first.exits(0)
	second.exits(0)
}
