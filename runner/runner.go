// Package runner runs a command while holding a slot for it.
//
// The command starts only on an explicit grant. From then on nothing but the end of
// its ticket stops it: in an outage it carries on, and a later renew adopts it.
// If this process is killed, a second one stops the command: see Guard.
package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync"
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
	askLimit      = 2 * time.Second // how long the start waits to learn of aliases
	releaseLimit  = 2 * time.Second // how long the exit waits for the release
)

// A Job is a command that needs a slot.
type Job struct {
	Client *client.Client
	// URL and Token are what Client was made from.
	URL, Token string
	// GuardArgs are the arguments with which this program calls Guard.
	GuardArgs []string
	// Ticket describes that slot, and has no ID or Within.
	Ticket wire.Ticket
	// Command is a program and its arguments. It gets this process's standard streams.
	Command []string
	// Timeout bounds the wait for a slot, unless it is 0.
	Timeout time.Duration
	// KillAfter is how long a command that is stopped may take to exit.
	KillAfter time.Duration
	// Notices is told why the job waits, and why it fails.
	Notices io.Writer
}

// Run waits for a slot, runs the command, releases, and returns the code to exit with.
// It handles this process's signals, so a process runs one Job.
func (j Job) Run(ctx context.Context) int {
	return j.withSignals(func(signals <-chan os.Signal) int { return j.runInSlot(ctx, signals) })
}

// proxiedVariable lists the pools in which a proxy takes slots for this process's requests.
// They are joined by "/", which no pool's name has.
const proxiedVariable = "CAPSVC_PROXIED"

// RunWithoutSlot is Run for a command whose requests take their own slots, through a proxy. The
// command gets these variables too. Of the Ticket, only Pool and Priority matter.
func (j Job) RunWithoutSlot(ctx context.Context, variables []string) int {
	variables = append(variables, proxiedVariable+"="+strings.TrimPrefix(os.Getenv(proxiedVariable)+"/"+j.Ticket.Pool, "/"))
	return j.withSignals(func(signals <-chan os.Signal) int { return j.supervise(ctx, wire.Ticket{}, variables, signals) })
}

// withSignals calls run with the signals that it must pass on.
func (j Job) withSignals(run func(<-chan os.Signal) int) int {
	signals := make(chan os.Signal, 8)
	for _, s := range relayed {
		// What nohup or a shell's & ignores must stay ignored in the command.
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	code := run(signals)
	signal.Stop(signals)
	Flush(j.Client)
	if code == exitSignal+int(syscall.SIGINT) {
		dieOfInterrupt()
	}
	return code
}

func (j Job) runInSlot(ctx context.Context, signals <-chan os.Signal) int {
	// A mistyped command should not have to queue before it fails.
	if _, err := exec.LookPath(j.Command[0]); err != nil {
		return j.cannotRun(err)
	}
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	stopWatching := j.watchWait(signals, giveUp)
	pools := j.askForPools(ctx)
	if doubt := pools.Doubt(j.Ticket.Pool); doubt != "" {
		j.notify("%s", doubt)
	}
	within := client.InheritedWithin().Resolved(pools)
	j.Ticket.Pool = pools.PoolFor(j.Ticket.Pool)
	j.Ticket.Within = within.Lender(j.Ticket.Pool)
	// The proxy cannot tell which requests are this command's, so they could not borrow its
	// slot. They would queue behind it, and enough such jobs would wait for ever.
	for proxied := range strings.SplitSeq(os.Getenv(proxiedVariable), "/") {
		if pools.PoolFor(proxied) == j.Ticket.Pool {
			giveUp(fmt.Errorf("this is inside a capsvc proxy, which counts its requests in %s already: leave out capsvc run", j.Ticket.Pool))
		}
	}
	slot, err := j.Client.Hold(ctx, j.Ticket, client.HoldOptions{
		MaxOutage: maxOutage, PositionEvery: positionEvery, Observe: (&narrator{job: j}).observe,
	})
	stopWatching()
	if err != nil {
		return j.neverStarted(err)
	}
	defer slot.Release()
	if err := context.Cause(slot.Context()); err != nil { // A signal came with the grant.
		return j.neverStarted(err)
	}
	lend := client.WithinVariable + "=" + string(within.With(slot.Ticket()))
	return j.supervise(slot.Context(), slot.Ticket(), []string{lend}, signals)
}

// askForPools gives nothing if the service does not answer at once. The wait for the slot then says why.
func (j Job) askForPools(ctx context.Context) wire.Directory {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	me, _ := j.Client.Me(ctx)
	return me.Directory
}

// signalled is the error of a wait that a signal cut short.
type signalled struct{ os.Signal }

func (s signalled) Error() string { return s.String() }

var errTimeout = errors.New("no slot within --timeout")

// watchWait calls giveUp on a signal or at the timeout. Once stop has returned it no longer
// does, and leaves all later signals in the channel.
func (j Job) watchWait(signals <-chan os.Signal, giveUp context.CancelCauseFunc) (stop func()) {
	var timeout <-chan time.Time
	if j.Timeout > 0 {
		timeout = time.After(j.Timeout)
	}
	over := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		select {
		case s := <-signals:
			giveUp(signalled{s})
		case <-timeout:
			giveUp(fmt.Errorf("%w %s", errTimeout, j.Timeout))
		case <-over:
		}
	})
	return func() { close(over); watcher.Wait() }
}

// Flush lets releases reach the service before the process exits.
func Flush(c *client.Client) {
	ctx, cancel := context.WithTimeout(context.Background(), releaseLimit)
	defer cancel()
	c.Flush(ctx)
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
