//go:build unix

package cli

import (
	"os"
	"os/exec"
	"os/user"
	"strings"
	"syscall"
	"testing"

	"capsvc/wire"
)

func TestRunPassesOnStreamsAndExitCodeAndReleases(t *testing.T) {
	d := newDesk(t)
	p := d.command(runArgs("cat; echo oops >&2; exit 7")...)
	p.Stdin = strings.NewReader("in\x00put")
	p.start().exits(7)
	d.equal(d.file(p.out), "in\x00put")
	d.equal(d.file(p.err), "oops\n")
	d.equal(d.pool().Recent[0].Reason, wire.Released)

	d.run("kill -KILL $$").exits(128 + 9)
	d.capsvc("run", "--pool", "p", "echo", "--pool", "--help").exits(0).prints("--pool --help")
	d.equal(d.pool().Held, 0)
}

func TestACommandThatCannotRunFailsWithoutQueueing(t *testing.T) {
	d := newDesk(t)
	d.take(wire.Ticket{ID: "other"})
	d.write("plain", "")
	d.capsvc("run", "--pool", "p", "no-such-program").exits(127).says("no-such-program")
	d.capsvc("run", "--pool", "p", "./no-such-program").exits(127)
	d.capsvc("run", "--pool", "p", "./plain").exits(126).says("permission denied")
}

func TestRunNamesItsUserAndProgramButNotItsArguments(t *testing.T) {
	d := newDesk(t)
	me, err := user.Current()
	d.must(err)
	host, _ := os.Hostname()
	d.run("true # a secret").exits(0)
	d.env = []string{"CAPSVC_USER=ci"}
	d.run("true", "--label", "nightly", "--model", "glm-5").exits(0)
	recent := d.pool().Recent
	d.equal(recent[1].User+" "+recent[1].Label, me.Username+"@"+host+" sh")
	d.equal(recent[0].User+" "+recent[0].Label+" "+recent[0].Model, "ci nightly glm-5")
}

// counted is a script that records its start and its end, and in between waits for the test.
var counted = "echo + >> log; " + await("go") + "; sleep 0.05; echo - >> log"

// peak checks that n counted scripts ran, and returns how many did at once.
func (d *desk) peak(n int) (most int) {
	d.Helper()
	running, marks := 0, strings.Fields(d.file("log"))
	d.equal(len(marks), 2*n)
	for _, mark := range marks {
		running += map[string]int{"+": 1, "-": -1}[mark]
		most = max(most, running)
	}
	return most
}

func (d *desk) untilCountedStart(n int) {
	d.Helper()
	d.until("the scripts start", func() bool { return strings.Count(d.file("log"), "+") >= n })
}

func TestRunsShareTheCap(t *testing.T) {
	d := newDesk(t, "--cap", "3")
	var jobs []*process
	for range 10 {
		jobs = append(jobs, d.run(counted))
	}
	d.untilPoolHas(3, 7)
	d.untilCountedStart(3)
	d.write("go", "")
	for _, job := range jobs {
		job.exits(0)
	}
	d.equal(d.peak(10), 3)
}

func TestAWaiterIsToldItsPlaceAsItMoves(t *testing.T) {
	d := newDesk(t)
	d.take(wire.Ticket{ID: "first"})
	d.take(wire.Ticket{ID: "second"})
	job := d.run("true").says("position 2: the pool is full (1 of 1 held)")
	d.give("first")
	job.says("position 1")
	d.give("second")
	d.equal(d.file(job.exits(0).out), "")
}

func TestAWaiterThatGivesUpLeavesTheQueueAndNeverRuns(t *testing.T) {
	d := newDesk(t, "--grace", "1m")
	d.take(wire.Ticket{ID: "other"})
	d.run("echo > ran", "--timeout", "300ms").exits(124).says("--timeout")
	d.equal(d.pool().Waiting, 0)

	job := d.run("echo > ran").says("position 1")
	d.must(job.Process.Signal(syscall.SIGTERM))
	job.exits(128 + 15)
	d.equal(d.pool().Waiting, 0)

	job = d.run("echo > ran", "--user", "dev1").says("position 1")
	d.capsvc("evict", "p", "--user", "dev1").exits(0)
	job.exits(143).says("evicted")
	d.equal(d.file("ran"), "")
}

func TestACommandKeepsItsSlotPastLeaseAndTimeout(t *testing.T) {
	d := newDesk(t, "--lease", "3s")
	job := d.run(await("go"), "--timeout", "3s")
	d.until("one ticket has held for two leases", func() bool {
		holders := d.pool().Holders
		return len(holders) == 1 && holders[0].HeldMS > 6000
	})
	d.write("go", "")
	job.exits(0)
}

func TestSignalsReachTheCommandOnceAndItKeepsItsSlotToCleanUp(t *testing.T) {
	d := newDesk(t)
	job := d.run(`for s in INT TERM HUP QUIT USR1 USR2; do trap "echo $s; echo $s >> got" $s; done; ulimit -c 0; echo > up; ` + await("go") + "; exit 3")
	d.untilFile("up")
	var want string
	for name, signal := range map[string]syscall.Signal{
		"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "HUP": syscall.SIGHUP,
		"QUIT": syscall.SIGQUIT, "USR1": syscall.SIGUSR1, "USR2": syscall.SIGUSR2,
	} {
		// To the whole group, as a CI runner does.
		d.must(syscall.Kill(-job.Process.Pid, signal))
		job.prints(name)
		want += name + "\n"
	}
	d.equal(d.pool().Held, 1)
	d.write("go", "")
	job.exits(3)
	d.equal(d.file("got"), want)
}

func TestNohupStillProtectsTheCommand(t *testing.T) {
	d := newDesk(t)
	job := d.command(runArgs("kill -HUP $$ $PPID; echo alive")...)
	nohup := exec.Command("nohup", job.Args...)
	job.Path, job.Args = nohup.Path, nohup.Args
	job.start().exits(0).prints("alive")
}

// family starts a child, and a grandchild that ignores SIGTERM, and exits well when told to stop.
var family = `trap 'echo > cleaned; exit 0' TERM
sh -c 'echo $$ > child; ` + await("never") + `' &
sh -c "sh -c 'trap \"\" TERM; echo \$\$ > stubborn; until [ ! -d \"\$PWD\" ]; do sleep 0.05; done'; true" &
wait`

func (d *desk) evictFamily(job *process) {
	d.Helper()
	d.untilFile("child")
	d.untilFile("stubborn")
	d.capsvc("evict", "p", d.pool().Holders[0].ID).exits(0)
	job.exits(143)
	d.untilGone("child")
	d.untilGone("stubborn")
	d.equal(d.file("cleaned"), "\n")
}

func TestEvictionStopsTheCommandAndAllItStarted(t *testing.T) {
	d := newDesk(t)
	job := d.run(`(sleep 60 & echo $! > orphan); `+family, "--kill-after", "2s")
	d.evictFamily(job)
	job.says("evicted")
	d.untilGone("orphan")
}

func TestKillingRunFreesItsSlotLongBeforeTheLeaseEnds(t *testing.T) {
	d := newDesk(t)
	job := d.run(await("never"))
	d.untilRenewIsParked()
	d.must(job.Process.Kill())
	d.run("true").exits(0)
}
