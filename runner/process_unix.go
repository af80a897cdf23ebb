//go:build unix

package runner

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var relayed = []os.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2}

// detached keeps a process from the terminal's signals, and from those to this process group.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// start runs a script that has no #! line with sh, as a shell or env(1) would.
func start(command, variables []string) (*exec.Cmd, error) {
	cmd, err := startProgram(command, variables)
	if errors.Is(err, unix.ENOEXEC) && isText(cmd.Path) {
		return startProgram(append([]string{"/bin/sh", "--", cmd.Path}, command[1:]...), variables)
	}
	return cmd, err
}

// isText tells a script from a program for another kind of machine, which sh must not read.
func isText(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head := make([]byte, 80)
	n, _ := file.Read(head)
	return !bytes.Contains(head[:n], []byte{0})
}

// startProgram leaves the command in this process group if there is a terminal, so that reading
// it, Ctrl-Z and pipelines work as they would without capsvc. Otherwise the command leads
// a group of its own: a signal then reaches its children too, and reaches it only once.
func startProgram(command, variables []string) (*exec.Cmd, error) {
	attached, _ := terminal()
	cmd := newCommand(command, variables)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: !attached}
	return cmd, cmd.Start()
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

// relay passes a signal on, and returns the process group that got it, or 0 if none did.
func relay(cmd *exec.Cmd, s os.Signal) (group int) {
	if cmd.SysProcAttr.Setpgid {
		_ = unix.Kill(-cmd.Process.Pid, s.(syscall.Signal))
		return cmd.Process.Pid
	}
	// The terminal has sent Ctrl-C or Ctrl-\ to the command as well, and many
	// programs take a second one as an order to skip their clean-up.
	if _, foreground := terminal(); !foreground || s != unix.SIGINT && s != unix.SIGQUIT {
		_ = cmd.Process.Signal(s)
	}
	return 0
}

// dieOfInterrupt ends this process as Ctrl-C would, if it is at a terminal. A shell
// goes on with its script or loop after a command that merely exits with 130.
func dieOfInterrupt() {
	if _, foreground := terminal(); foreground && !signal.Ignored(unix.SIGINT) {
		_ = unix.Kill(os.Getpid(), unix.SIGINT)
		time.Sleep(time.Second) // Another thread may be the one to take the signal.
	}
}
