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
	d := p.d
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	d.must(err)
	d.must(unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	n, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	d.must(err)
	tty, err := os.OpenFile("/dev/pts/"+strconv.Itoa(n), os.O_RDWR|unix.O_NOCTTY, 0)
	d.must(err)
	d.Cleanup(func() { tty.Close(); keyboard.Close() })
	screen := p.Stdout
	go func() { _, _ = io.Copy(screen, keyboard) }()
	p.Stdin, p.Stdout, p.Stderr = tty, tty, tty
	p.SysProcAttr.Setctty = true
	p.start()
	return func(keys string) {
		_, err := keyboard.WriteString(keys)
		d.must(err)
	}
}

func TestACommandReadsTheTerminal(t *testing.T) {
	job := newDesk(t).command(runArgs(`read a; read b < /dev/tty; echo "got $a $b"`)...)
	job.atTerminal()("one\ntwo\n")
	job.exits(0).prints("got one two")
}

func TestCtrlCReachesTheCommandOnce(t *testing.T) {
	d := newDesk(t)
	job := d.command(runArgs(`trap 'echo INT >> got' INT; trap 'echo TERM >> got; exit 3' TERM; echo > up; ` + await("never"))...)
	typeKeys := job.atTerminal()
	d.untilFile("up")
	// Two signals close together merge into one, so capsvc is held back until the first has landed.
	d.must(job.Process.Signal(syscall.SIGSTOP))
	typeKeys("\x03")
	d.untilFile("got")
	d.must(job.Process.Signal(syscall.SIGCONT))
	d.must(job.Process.Signal(syscall.SIGTERM))
	job.exits(3)
	d.equal(d.file("got"), "INT\nTERM\n")
}

func TestCtrlCReleasesAndEndsTheCallingScriptToo(t *testing.T) {
	d := newDesk(t)
	script := d.command()
	bash := exec.Command("bash", "-c", nested("p", "echo > up; exec sleep 60")+"; echo > went-on")
	script.Path, script.Args = bash.Path, bash.Args
	typeKeys := script.atTerminal()
	d.untilFile("up")
	typeKeys("\x03")
	script.exits(-1)
	d.equal(d.file("went-on"), "")
	d.equal(d.pool().Recent[0].Reason, wire.Released)
}

func TestEvictionAtATerminalStopsTheCommandsChildren(t *testing.T) {
	d := newDesk(t)
	// The terminal hangs up on them when capsvc exits, which must not be what stops them.
	job := d.command(runArgs("trap '' HUP; "+family, "--kill-after", "2s")...)
	job.atTerminal()
	d.evictFamily(job)
}

func TestWatchRedrawsATerminalWithRunningAges(t *testing.T) {
	d := newDesk(t)
	watch := d.command("status", "--watch")
	watch.atTerminal()
	watch.prints("\x1b[H")
	d.take(wire.Ticket{ID: "holder"})
	watch.prints("holder", "  2s  ")
	d.service.Kill()
	watch.prints("cannot reach")
}

func TestTheCommandIsToldWhenRunIsKilled(t *testing.T) {
	d := newDesk(t)
	job := d.run("echo $$ > pid; " + await("never"))
	d.untilFile("pid")
	d.must(job.Process.Kill())
	d.untilGone("pid")
}
