package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"syscall"

	"capsvc/wire"
)

// supervise runs the command with more variables until it exits or ctx ends, and returns the code
// to exit with. ticket is the one that is held for it, or zero.
func (j Job) supervise(ctx context.Context, ticket wire.Ticket, variables []string, signals <-chan os.Signal) int {
	guard, err := startGuard(j.GuardArgs)
	if err != nil {
		return j.neverStarted(err)
	}
	defer guard.dismiss()
	tree := processTree{Mark: cmp.Or(ticket.ID, rand.Text())}
	updateGuard := func() {
		guard.order(guardOrders{URL: j.URL, Token: j.Token, Ticket: ticket, KillAfter: j.KillAfter, Tree: tree})
	}
	updateGuard()
	variables = append(variables, tree.markedEnvironment())
	if j.Ticket.Priority == wire.Low { // The tickets that batch work takes inside are batch work too.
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
		case <-ctx.Done():
			j.notify("%v: stopping the command", context.Cause(ctx))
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
