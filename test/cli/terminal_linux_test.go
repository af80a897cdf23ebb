package cli

import (
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"capsvc/wire"
)

// atTerminal starts the process in the foreground of a new pseudo-terminal, and returns
// a way to type at it. The screen goes to the process's standard output file.
func (p *process) atTerminal() (typeKeys func(string)) {
	f := p.f
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	f.must(err)
	f.must(unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	n, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	f.must(err)
	tty, err := os.OpenFile("/dev/pts/"+strconv.Itoa(n), os.O_RDWR|unix.O_NOCTTY, 0)
	f.must(err)
	f.Cleanup(func() { tty.Close(); keyboard.Close() })
	screen := p.Stdout
	go func() { _, _ = io.Copy(screen, keyboard) }()
	p.Stdin, p.Stdout, p.Stderr = tty, tty, tty
	p.SysProcAttr.Setctty = true
	p.start()
	return func(keys string) {
		_, err := keyboard.WriteString(keys)
		f.must(err)
	}
}

func TestACommandReadsTheTerminal(t *testing.T) {
	job := newFixture(t).command(runArgs(`read a; read b < /dev/tty; echo "got $a $b"`)...)
	job.atTerminal()("one\ntwo\n")
	job.exits(0).prints("got one two")
}

func TestCtrlCReachesTheCommandOnce(t *testing.T) {
	f := newFixture(t)
	job := f.command(runArgs(`trap 'echo INT >> got' INT; trap 'echo TERM >> got; exit 3' TERM; echo > up; ` + await("never"))...)
	typeKeys := job.atTerminal()
	f.untilFile("up")
	// Two signals close together merge into one, so capsvc is held back until the first has landed.
	f.must(job.Process.Signal(syscall.SIGSTOP))
	typeKeys("\x03")
	f.untilFile("got")
	f.must(job.Process.Signal(syscall.SIGCONT))
	f.must(job.Process.Signal(syscall.SIGTERM))
	job.exits(3)
	f.equal(f.file("got"), "INT\nTERM\n")
}

func TestCtrlCReleasesAndEndsTheCallingScriptToo(t *testing.T) {
	f := newFixture(t)
	script := f.command()
	bash := exec.Command("bash", "-c", nested("p", "echo > up; exec sleep 60")+"; echo > went-on")
	script.Path, script.Args = bash.Path, bash.Args
	typeKeys := script.atTerminal()
	f.untilFile("up")
	typeKeys("\x03")
	script.exits(-1)
	f.equal(f.file("went-on"), "")
	f.equal(f.pool().Recent[0].Reason, wire.Released)
}

func TestEvictionAtATerminalStopsTheCommandsChildren(t *testing.T) {
	f := newFixture(t)
	// The terminal hangs up on them when capsvc exits, which must not be what stops them.
	job := f.command(runArgs("trap '' HUP; "+processTree, "--kill-after", "2s")...)
	job.atTerminal()
	f.evictProcessTree(job)
}

func TestWatchRedrawsATerminalWithRunningAges(t *testing.T) {
	f := newFixture(t)
	watch := f.command("status", "--watch")
	watch.atTerminal()
	watch.prints("\x1b[H")
	f.acquire(wire.Ticket{ID: "holder"})
	watch.prints("holder", "  2s  ")
	f.service.Kill()
	watch.prints("cannot reach")
}

// detachedChild starts a process that has neither its parent nor its process group any more.
var detachedChild = `(setsid sh -c 'echo $$ > detached; ` + await("never") + `' &); `

func TestEvictionStopsAChildThatHasDetached(t *testing.T) {
	f := newFixture(t)
	job := f.run(detachedChild + await("never"))
	pid := f.untilFile("detached")
	f.capsvc("evict", "p", f.pool().Holders[0].ID).exits(0)
	job.exits(143)
	f.equal(isRunning(pid), false)
}

func TestKillingAJobAtATerminalStopsAChildThatHasDetached(t *testing.T) {
	f := newFixture(t)
	job := f.command(runArgs(detachedChild + await("never"))...)
	job.atTerminal()
	f.untilFile("detached")
	f.untilParked(1)
	f.must(syscall.Kill(-job.Process.Pid, syscall.SIGKILL))
	f.expectGoneBeforeNextGrant("detached")
}

func TestSIGTERMAtATerminalLeavesNoChildUncounted(t *testing.T) {
	f := newFixture(t)
	job := f.command(runArgs(`trap '' HUP; sh -c 'echo $$ > child; ` + await("never") + `'; true`)...)
	job.atTerminal()
	f.untilFile("child")
	f.must(job.Process.Signal(syscall.SIGTERM))
	f.expectGoneBeforeNextGrant("child")
}

func TestTheCommandIsStoppedWhenRunIsKilled(t *testing.T) {
	f := newFixture(t)
	job := f.run("echo $$ > pid; " + await("never"))
	f.untilFile("pid")
	f.must(job.Process.Kill())
	f.untilGone("pid")
}
