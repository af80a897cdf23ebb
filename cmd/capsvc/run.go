package main

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"capsvc/runner"
	"capsvc/wire"
)

// guardArgs are how a command's guard is started. They are not for users.
var guardArgs = []string{"run", "--guard"}

const defaultKillAfter = 10 * time.Second

func runCommand(args []string) error {
	if slices.Equal(args, guardArgs[1:]) {
		return runner.Guard()
	}
	r := newRemote("run", "Usage: capsvc run --pool NAME [flags] -- COMMAND [ARGUMENT...]\n\n"+
		"Waits for a slot, and holds it while the command runs. Exits as the command does, or with\n"+
		"124 after --timeout, 125 if the service refuses or stays away, and 143 when evicted.")
	r.SetInterspersed(false)
	job := runner.Job{Notices: os.Stderr, GuardArgs: guardArgs}
	ticketFlags(r, &job.Ticket)
	r.StringVar(&job.Ticket.Model, "model", "", "count against the cap of the model `NAME` too")
	r.StringVar(&job.Ticket.Label, "label", "", "`TEXT` to show beside the ticket (default the program's name)")
	r.DurationVar(&job.Timeout, "timeout", 0, "give up if there is no slot within this `DURATION`, such as 10m (default never)")
	r.DurationVar(&job.KillAfter, "kill-after", defaultKillAfter, "kill a command that is being stopped this `DURATION` after SIGTERM")
	if err := r.parse(args); err != nil {
		return err
	}
	if r.pool == "" || r.NArg() == 0 {
		return usagef("give a pool and a command: capsvc run --pool NAME -- COMMAND")
	}
	if job.Timeout < 0 || job.KillAfter < 0 {
		return usagef("--timeout and --kill-after must not be negative")
	}
	if err := completeTicket(r, &job.Ticket); err != nil {
		return err
	}
	r.Introduce(wire.Run, job.Ticket.User)
	job.Client, job.URL, job.Token = r.Client, r.url, r.token
	job.Command = r.Args()
	if job.Ticket.Label == "" {
		// Arguments stay on this machine: they may hold prompts and secrets.
		job.Ticket.Label = filepath.Base(job.Command[0])
	}
	return exitCode(job.Run(context.Background()))
}
