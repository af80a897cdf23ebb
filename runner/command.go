package runner

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"syscall"

	"capsvc/client"
	"capsvc/wire"
)

// supervise runs the command until it exits or its ticket ends, and returns the code to exit with.
func (j Job) supervise(slot *client.Slot, signals <-chan os.Signal) int {
	guard, err := startGuard(j.GuardArgs)
	if err != nil {
		return j.neverStarted(err)
	}
	defer guard.dismiss()
	ticket := slot.Ticket()
	tree := processTree{Mark: ticket.ID}
	updateGuard := func() {
		guard.order(guardOrders{URL: j.URL, Token: j.Token, Ticket: ticket, KillAfter: j.KillAfter, Tree: tree})
	}
	updateGuard()
	variables := []string{tree.markedEnvironment(), lend(ticket)}
	if ticket.Priority == wire.Low { // The tickets that batch work takes inside are batch work too.
		variables = append(variables, "CAPSVC_PRIORITY="+wire.Low)
	}
	cmd, err := start(j.Command, variables)
	if err != nil {
		return j.cannotRun(err)
	}
	tree.Root = cmd.Process.Pid
	updateGuard()

	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for terminated := false; ; {
		select {
		case s := <-signals:
			if group := relay(cmd, s); s == syscall.SIGTERM {
				terminated, tree.TermedGroup = true, group
			}
		case <-slot.Context().Done():
			j.notify("%v: stopping the command", context.Cause(slot.Context()))
			tree.stop(j.KillAfter)
			<-exited
			return exitEvicted
		case err := <-exited:
			if terminated {
				// A script dies of SIGTERM at once, and leaves the child that does its work.
				tree.stop(j.KillAfter)
			}
			return j.exitCode(cmd, err)
		}
	}
}

// newCommand gives the command this process's streams and environment, and more variables.
func newCommand(command, variables []string) *exec.Cmd {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), variables...)
	return cmd
}

func (j Job) exitCode(cmd *exec.Cmd, waitErr error) int {
	if cmd.ProcessState == nil {
		return j.cannotRun(waitErr)
	}
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return exitSignal + int(status.Signal())
	}
	return cmd.ProcessState.ExitCode()
}

func (j Job) cannotRun(err error) int {
	j.notify("%v", err)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitNotFound
	}
	return exitCannotRun
}
