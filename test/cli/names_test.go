//go:build unix

package cli

import (
	"strings"
	"testing"

	"capsvc/wire"
)

func TestASlipInAPoolsNameIsPointedOutAndCanBeUndone(t *testing.T) {
	f := newFixture(t, "--pool", "hosted=2", "--pool", "zai=1")
	nearest := `the nearest configured pool is "hosted"`
	f.capsvc("run", "--pool", "hostd", "--", "true").exits(0).says(nearest)
	f.acquire(wire.Ticket{ID: "busy"})
	listing := f.file(f.capsvc("status").exits(0).out)
	var order []string
	for line := range strings.Lines(listing) {
		if name, _, isPool := strings.Cut(line, ": "); isPool && strings.Contains(line, " held, ") {
			order = append(order, name)
		}
	}
	f.equal(strings.Join(order, " "), "p hosted zai hostd")
	f.equal(strings.Count(listing, "not configured"), 2)

	f.capsvc("set", "hostd", "--cap", "9").exits(0).says(nearest, "capsvc remove")
	f.capsvc("remove", "hostd").exits(0).prints("removed hostd")
	f.capsvc("status", "hostd").exits(0).prints("No pool is in use")
	f.capsvc("remove", "nothing").exits(1).says(`there is no pool "nothing"`)
	f.capsvc("remove", "p").exits(1).says("has tickets")
	f.capsvc("remove", "zai").exits(1).says("flags name")
}

func TestRunsNestedUnderAPoolsOtherNamesShareItsSlot(t *testing.T) {
	f := newFixture(t, "--alias", "P-Org = p, p2=p")
	job := f.capsvc("run", "--pool", "p-org", "--", "sh", "-c", nested("p2", `"$CAPSVC" run --pool p -- "$CAPSVC" status`))
	job.exits(0).prints("p: 1 of 1 held, 0 waiting", "also named p-org, p2")
	f.equal(f.file(job.err), "")
}
