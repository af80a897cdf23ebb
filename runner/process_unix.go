//go:build unix

package runner

import (
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var relayed = []os.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2}

// start leaves the command in this process group if there is a terminal, so that reading
// it, Ctrl-Z and pipelines work as they would without capsvc. Otherwise the command leads
// a group of its own: a signal then reaches its children too, and reaches it only once.
func start(cmd *exec.Cmd) error {
	attached, _ := terminal()
	cmd.SysProcAttr = attributes()
	cmd.SysProcAttr.Setpgid = !attached
	return cmd.Start()
}

// terminal says whether this process has a controlling terminal, and whether its keys reach it.
func terminal() (attached, foreground bool) {
	tty, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false, false
	}
	defer unix.Close(tty)
	group, err := unix.IoctlGetInt(tty, unix.TIOCGPGRP)
	return true, err == nil && group == syscall.Getpgrp()
}

func relay(cmd *exec.Cmd, s os.Signal) {
	if cmd.SysProcAttr.Setpgid {
		_ = unix.Kill(-cmd.Process.Pid, s.(syscall.Signal))
		return
	}
	// The terminal has sent Ctrl-C or Ctrl-\ to the command as well, and many
	// programs take a second one as an order to skip their clean-up.
	if _, foreground := terminal(); foreground && (s == unix.SIGINT || s == unix.SIGQUIT) {
		return
	}
	_ = cmd.Process.Signal(s)
}

// dieOfInterrupt ends this process as Ctrl-C would, if it is at a terminal. A shell
// goes on with its script or loop after a command that merely exits with 130.
func dieOfInterrupt() {
	if _, foreground := terminal(); foreground && !signal.Ignored(unix.SIGINT) {
		_ = unix.Kill(os.Getpid(), unix.SIGINT)
		time.Sleep(time.Second) // Another thread may be the one to take the signal.
	}
}

// stop sends SIGTERM to the command and its descendants, and SIGKILL to those
// that are left after killAfter. The command gets it first, or it could take the death
// of a child for the end of its work, and exit without cleaning up.
func stop(cmd *exec.Cmd, killAfter time.Duration) {
	root := cmd.Process.Pid
	family := descendants(root, []int{root})
	send := func(s syscall.Signal) {
		for _, pid := range family {
			_ = unix.Kill(pid, s)
		}
	}
	send(unix.SIGTERM)
	for deadline := time.Now().Add(killAfter); len(family) > 0 && time.Now().Before(deadline); {
		time.Sleep(50 * time.Millisecond)
		family = descendants(root, family)
	}
	send(unix.SIGKILL)
}

// A process is a row of the system's process table.
type process struct{ pid, parent, group int }

// descendants returns those of known that still run, then the members of root's process
// group and everything below any of them. Carrying known along keeps hold of orphans.
func descendants(root int, known []int) []int {
	table, err := processes()
	if err != nil {
		return known
	}
	family := slices.DeleteFunc(known, func(pid int) bool {
		return !slices.ContainsFunc(table, func(p process) bool { return p.pid == pid })
	})
	for grew := true; grew; {
		grew = false
		for _, p := range table {
			if !slices.Contains(family, p.pid) && (p.group == root || slices.Contains(family, p.parent)) {
				family, grew = append(family, p.pid), true
			}
		}
	}
	return family
}
