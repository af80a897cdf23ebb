// Package runner runs a command while holding a slot for it.
//
// The command starts only on an explicit grant. From then on nothing but the end of
// its ticket stops it: in an outage it carries on, and a later renew adopts it.
// A renew is always parked, so the service learns at once if this process is killed.
package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"capsvc/client"
	"capsvc/wire"
)

// The exit codes that are not the command's own. They follow timeout(1) and the shell.
const (
	exitTimeout   = 124
	exitFailed    = 125
	exitCannotRun = 126
	exitNotFound  = 127
	exitSignal    = 128 // plus the signal's number
	exitEvicted   = exitSignal + int(syscall.SIGTERM)
)

// A Job is a command, and the slot that it needs.
type Job struct {
	Client *client.Client
	// Ticket describes the claim. Run chooses its ID.
	Ticket wire.Ticket
	// Command is a program and its arguments. It gets this process's standard streams.
	Command []string
	// Timeout bounds the wait for a slot, unless it is 0.
	Timeout time.Duration
	// KillAfter is how long an evicted command may take to exit.
	KillAfter time.Duration
	// Notices is told why the job waits, and why it fails.
	Notices io.Writer
}

// Run waits for a slot, runs the command, releases, and returns the code to exit with.
// It handles this process's signals, so a process runs one Job.
func (j Job) Run(ctx context.Context) int {
	code := j.run(ctx)
	if code == exitSignal+int(syscall.SIGINT) {
		dieOfInterrupt()
	}
	return code
}

func (j Job) run(ctx context.Context) int {
	// A mistyped command should not have to queue before it fails.
	if _, err := exec.LookPath(j.Command[0]); err != nil {
		return j.cannotRun(err)
	}
	signals := make(chan os.Signal, 8)
	for _, s := range relayed {
		// What nohup or a shell's & ignores must stay ignored in the command.
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	defer signal.Stop(signals)

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	claim := j.newClaim()
	defer claim.release(ctx)

	variable := loanVariable(j.Client.URL(), j.Ticket.Pool)
	loan := borrow(ctx, os.Getenv(variable))
	borrowed, err := j.wait(ctx, claim, loan, signals)
	if err != nil {
		return j.neverStarted(err)
	}
	if borrowed {
		claim.release(ctx) // Its id is now spent.
		claim = j.newClaim()
		defer claim.release(ctx)
	} else {
		loan.giveUp()
	}
	ended := make(chan error, 1)
	go func() {
		// A command that outlives the run it borrowed from must count by itself.
		<-loan.over
		ended <- claim.keep(ctx)
	}()

	offer, err := lend(ctx)
	if err != nil {
		return j.neverStarted(err)
	}
	cmd := exec.Command(j.Command[0], j.Command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), variable+"="+offer)
	return j.supervise(cmd, signals, ended)
}

// signalled is the error of a wait that a signal cut short.
type signalled struct{ os.Signal }

func (s signalled) Error() string { return s.String() }

var errTimeout = errors.New("no slot within --timeout")

// wait returns once the claim is granted or the loan is, and says which.
func (j Job) wait(ctx context.Context, claim *claim, loan *loan, signals <-chan os.Signal) (borrowed bool, err error) {
	if loan.immediate {
		return true, nil
	}
	var timeout <-chan time.Time
	if j.Timeout > 0 {
		timeout = time.After(j.Timeout)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	acquired := make(chan error, 1)
	go func() { acquired <- claim.acquire(ctx) }()
	select {
	case err := <-acquired:
		return false, err
	case <-loan.granted:
		borrowed = true
	case s := <-signals:
		err = signalled{s}
	case <-timeout:
		err = fmt.Errorf("%w %s", errTimeout, j.Timeout)
	}
	cancel()
	<-acquired
	return borrowed, err
}

// supervise runs the command until it exits or its ticket ends.
func (j Job) supervise(cmd *exec.Cmd, signals <-chan os.Signal, ended <-chan error) int {
	if err := start(cmd); err != nil {
		return j.cannotRun(err)
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for {
		select {
		case s := <-signals:
			relay(cmd, s)
		case why := <-ended:
			j.notify("%v: stopping the command", why)
			stop(cmd, j.KillAfter)
			<-exited
			return exitEvicted
		case err := <-exited:
			if cmd.ProcessState == nil {
				return j.cannotRun(err)
			}
			if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
				return exitSignal + int(status.Signal())
			}
			return cmd.ProcessState.ExitCode()
		}
	}
}

func (j Job) neverStarted(err error) int {
	if s, ok := errors.AsType[signalled](err); ok {
		return exitSignal + int(s.Signal.(syscall.Signal))
	}
	j.notify("%v; the command was not run", err)
	switch {
	case errors.Is(err, errTimeout):
		return exitTimeout
	case errors.Is(err, errEnded):
		return exitEvicted
	}
	return exitFailed
}

func (j Job) cannotRun(err error) int {
	j.notify("%v", err)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitNotFound
	}
	return exitCannotRun
}

func (j Job) notify(format string, args ...any) {
	fmt.Fprintf(j.Notices, "capsvc: %s\n", wire.Printable(fmt.Sprintf(format, args...)))
}
