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

const (
	positionEvery = 2 * time.Second
	maxOutage     = 5 * time.Minute // a waiter gives up after this
	releaseLimit  = 2 * time.Second // how long the exit waits for the release
)

// A Job is a command that needs a slot.
type Job struct {
	Client *client.Client
	// Ticket describes that slot, and has no ID.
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
	defer j.flush()

	variable := loanVariable(j.Client.URL(), j.Ticket.Pool)
	loan := borrow(ctx, os.Getenv(variable))
	options := client.HoldOptions{MaxOutage: maxOutage, PositionEvery: positionEvery, Observe: (&narrator{job: j}).observe}
	slot, err := j.wait(ctx, options, loan, signals)
	if err != nil {
		return j.neverStarted(err)
	}
	if slot != nil {
		loan.giveUp()
	}
	ended, released := make(chan error, 1), make(chan struct{})
	go func() {
		defer close(released)
		<-loan.over
		if slot == nil && ctx.Err() == nil {
			// A command that outlives the run it borrowed from must count by itself.
			options.Observe = (&narrator{job: j}).observe
			slot = j.Client.Adopt(ctx, j.Ticket, options)
		}
		if slot != nil {
			<-slot.Context().Done()
			slot.Release()
			ended <- context.Cause(slot.Context())
		}
	}()
	defer func() { cancel(); <-released }()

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

var errBorrowed = errors.New("the loan came first")

// wait returns the ticket's slot, or none if the loan was granted first.
func (j Job) wait(ctx context.Context, options client.HoldOptions, loan *loan, signals <-chan os.Signal) (*client.Slot, error) {
	if loan.immediate {
		return nil, nil
	}
	var timeout <-chan time.Time
	if j.Timeout > 0 {
		timeout = time.After(j.Timeout)
	}
	ctx, giveUp := context.WithCancelCause(ctx)
	var slot *client.Slot
	held := make(chan error, 1)
	go func() {
		var err error
		slot, err = j.Client.Hold(ctx, j.Ticket, options)
		held <- err
	}()
	select {
	case err := <-held:
		context.AfterFunc(ctx, func() { giveUp(nil) })
		return slot, err
	case <-loan.granted:
		giveUp(errBorrowed)
	case s := <-signals:
		giveUp(signalled{s})
	case <-timeout:
		giveUp(fmt.Errorf("%w %s", errTimeout, j.Timeout))
	}
	if <-held == nil {
		slot.Release()
	}
	if err := context.Cause(ctx); !errors.Is(err, errBorrowed) {
		return nil, err
	}
	return nil, nil
}

// flush lets the release reach the service before the process exits.
func (j Job) flush() {
	ctx, cancel := context.WithTimeout(context.Background(), releaseLimit)
	defer cancel()
	j.Client.Flush(ctx)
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
	case errors.As(err, new(*client.EndedError)):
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
