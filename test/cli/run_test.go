//go:build unix

package cli

import (
	"os"
	"os/exec"
	"os/signal"
	"os/user"
	"strings"
	"syscall"
	"testing"

	"capsvc/wire"
)

func TestRunPassesOnStreamsAndExitCodeAndReleases(t *testing.T) {
	f := newFixture(t)
	p := f.command(runArgs("cat; echo oops >&2; exit 7")...)
	p.Stdin = strings.NewReader("in\x00put")
	p.start().exits(7)
	f.equal(f.file(p.out), "in\x00put")
	f.equal(f.file(p.err), "oops\n")
	f.equal(f.pool().Recent[0].Reason, wire.Released)

	f.run("kill -KILL $$").exits(128 + 9)
	f.capsvc("run", "--pool", "p", "echo", "--pool", "--help").exits(0).prints("--pool --help")
	f.equal(f.pool().Held, 0)
}

func TestACommandThatCannotRunFailsWithoutQueueing(t *testing.T) {
	f := newFixture(t)
	f.acquire(wire.Ticket{ID: "other"})
	f.write("plain", "")
	f.capsvc("run", "--pool", "p", "no-such-program").exits(127).says("no-such-program")
	f.capsvc("run", "--pool", "p", "./no-such-program").exits(127)
	f.capsvc("run", "--pool", "p", "./plain").exits(126).says("permission denied")
}

func TestAScriptThatNamesNoInterpreterRunsUnderSh(t *testing.T) {
	f := newFixture(t)
	f.writeProgram("script", `echo "got $1"; exit 3`)
	f.capsvc("run", "--pool", "p", "./script", "a b").exits(3).prints("got a b")

	f.writeProgram("foreign", "\x7fELF\x00\necho > ran\n")
	f.capsvc("run", "--pool", "p", "./foreign").exits(126).says("exec format error")
	f.equal(f.file("ran"), "")
}

func TestRunNamesItsUserAndProgramButNotItsArguments(t *testing.T) {
	f := newFixture(t)
	me, err := user.Current()
	f.must(err)
	host, _ := os.Hostname()
	f.run("true # a secret").exits(0)
	f.env = []string{"CAPSVC_USER=ci"}
	f.run("true", "--label", "nightly", "--model", "glm-5").exits(0)
	recent := f.pool().Recent
	f.equal(recent[1].User+" "+recent[1].Label, me.Username+"@"+host+" sh")
	f.equal(recent[0].User+" "+recent[0].Label+" "+recent[0].Model, "ci nightly glm-5")
}

// counted is a script that records its start and its end, and in between waits for the test.
var counted = "echo + >> log; " + await("go") + "; sleep 0.05; echo - >> log"

// peak checks that n counted scripts ran, and returns how many did at once.
func (f *fixture) peak(n int) (most int) {
	f.Helper()
	running, marks := 0, strings.Fields(f.file("log"))
	f.equal(len(marks), 2*n)
	for _, mark := range marks {
		running += map[string]int{"+": 1, "-": -1}[mark]
		most = max(most, running)
	}
	return most
}

func (f *fixture) untilCountedStart(n int) {
	f.Helper()
	f.until("the scripts start", func() bool { return strings.Count(f.file("log"), "+") >= n })
}

func TestRunsShareTheCap(t *testing.T) {
	f := newFixture(t, "--cap", "3")
	var jobs []*process
	for range 10 {
		jobs = append(jobs, f.run(counted))
	}
	f.untilPoolHas(3, 7)
	f.untilCountedStart(3)
	f.write("go", "")
	for _, job := range jobs {
		job.exits(0)
	}
	f.equal(f.peak(10), 3)
}

func TestAWaiterShowsItsPositionAsItMoves(t *testing.T) {
	f := newFixture(t)
	f.acquire(wire.Ticket{ID: "first"})
	f.acquire(wire.Ticket{ID: "second"})
	job := f.run("true").says("position 2: the pool is full (1 of 1 held)")
	f.release("first")
	job.says("position 1")
	f.release("second")
	f.equal(f.file(job.exits(0).out), "")
}

func TestAWaiterThatGivesUpLeavesTheQueueAndNeverRuns(t *testing.T) {
	f := newFixture(t, "--grace", "1m")
	f.acquire(wire.Ticket{ID: "other"})
	f.run("echo > ran", "--timeout", "300ms").exits(124).says("--timeout")
	f.equal(f.pool().Waiting, 0)

	job := f.run("echo > ran").says("position 1")
	f.must(job.Process.Signal(syscall.SIGTERM))
	job.exits(128 + 15)
	f.equal(f.pool().Waiting, 0)

	job = f.run("echo > ran", "--user", "dev1").says("position 1")
	f.capsvc("evict", "p", "--user", "dev1").exits(0)
	job.exits(143).says("evicted")
	f.equal(f.file("ran"), "")
}

func TestAWaiterThatWasSuspendedPastItsGrantQueuesAgain(t *testing.T) {
	f := newFixture(t, "--lease", "3s")
	first := f.run(await("go"))
	f.untilParked(1)
	job := f.run("echo > ran").says("position 1")
	f.untilParked(2)
	f.must(job.Process.Signal(syscall.SIGSTOP))
	f.write("go", "")
	first.exits(0)
	other := f.run("echo > up; " + await("go-again"))
	f.untilFile("up")

	f.must(job.Process.Signal(syscall.SIGCONT))
	f.until("it has queued or run", func() bool { return f.pool().Waiting == 1 || f.file("ran") != "" })
	f.equal(f.file("ran"), "")
	f.write("go-again", "")
	other.exits(0)
	job.exits(0)
}

func TestACommandKeepsItsSlotPastLeaseAndTimeout(t *testing.T) {
	f := newFixture(t, "--lease", "3s")
	job := f.run(await("go"), "--timeout", "3s")
	f.until("one ticket has held for two leases", func() bool {
		holders := f.pool().Holders
		return len(holders) == 1 && holders[0].HeldMS > 6000
	})
	f.write("go", "")
	job.exits(0)
}

func TestSignalsReachTheCommandOnceAndItKeepsItsSlotToCleanUp(t *testing.T) {
	// Under nohup the command would inherit an ignored SIGHUP, but a caught one is not inherited.
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	defer signal.Stop(hangUps)
	f := newFixture(t)
	job := f.run(`for s in INT TERM HUP QUIT USR1 USR2; do trap "echo $s; echo $s >> got" $s; done; ulimit -c 0; echo > up; ` + await("go") + "; exit 3")
	f.untilFile("up")
	var want string
	for name, sent := range map[string]syscall.Signal{
		"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "HUP": syscall.SIGHUP,
		"QUIT": syscall.SIGQUIT, "USR1": syscall.SIGUSR1, "USR2": syscall.SIGUSR2,
	} {
		// To the whole group, as a CI runner does.
		f.must(syscall.Kill(-job.Process.Pid, sent))
		job.prints(name)
		want += name + "\n"
	}
	f.equal(f.pool().Held, 1)
	f.write("go", "")
	job.exits(3)
	f.equal(f.file("got"), want)
}

func TestNohupStillProtectsTheCommand(t *testing.T) {
	f := newFixture(t)
	job := f.command(runArgs("kill -HUP $$ $PPID; echo alive")...)
	nohup := exec.Command("nohup", job.Args...)
	job.Path, job.Args = nohup.Path, nohup.Args
	job.start().exits(0).prints("alive")
}

// processTree starts a child, and a grandchild that ignores SIGTERM, and exits well when told to stop.
var processTree = `trap 'echo > cleaned; exit 0' TERM
sh -c 'echo $$ > child; ` + await("never") + `' &
sh -c "sh -c 'trap \"\" TERM; echo \$\$ > stubborn; until [ ! -d \"\$PWD\" ]; do sleep 0.05; done'; true" &
wait`

func (f *fixture) evictProcessTree(job *process) {
	f.Helper()
	f.untilFile("child")
	f.untilFile("stubborn")
	f.capsvc("evict", "p", f.pool().Holders[0].ID).exits(0)
	job.exits(143)
	f.untilGone("child")
	f.untilGone("stubborn")
	f.equal(f.file("cleaned"), "\n")
}

func TestEvictionStopsTheCommandAndAllItStarted(t *testing.T) {
	f := newFixture(t)
	job := f.run(`(sleep 60 & echo $! > orphan); `+processTree, "--kill-after", "2s")
	f.evictProcessTree(job)
	job.says("evicted")
	f.untilGone("orphan")
}

func TestKillingRunFreesItsSlotLongBeforeTheLeaseEnds(t *testing.T) {
	f := newFixture(t)
	job := f.run(await("never"))
	f.untilParked(1)
	f.must(job.Process.Kill())
	f.run("true").exits(0)
}
