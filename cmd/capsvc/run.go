package main

import (
	"cmp"
	"context"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"capsvc/runner"
	"capsvc/wire"
)

// guardFlag is how a run starts its guard. It is not for users.
const guardFlag = "--guard"

func runCommand(args []string) error {
	if slices.Equal(args, []string{guardFlag}) {
		return runner.Guard()
	}
	r := newRemote("run", "Usage: capsvc run --pool NAME [flags] -- COMMAND [ARGUMENT...]\n\n"+
		"Waits for a slot, and holds it while the command runs. Exits as the command does, or with\n"+
		"124 after --timeout, 125 if the service refuses or stays away, and 143 when evicted.")
	r.SetInterspersed(false)
	job := runner.Job{Notices: os.Stderr, GuardArgs: []string{"run", guardFlag}}
	r.StringVar(&job.Ticket.Priority, "priority", wire.Normal, "the ticket's `CLASS`: high, normal or low; a higher one always goes first")
	r.StringVar(&job.Ticket.Model, "model", "", "count against the cap of the model `NAME` too")
	r.StringVar(&job.Ticket.Label, "label", "", "`TEXT` to show beside the ticket (default the program's name)")
	r.StringVar(&job.Ticket.User, "user", "", "the user's `NAME` (default login@hostname)")
	r.IntVar(&job.Ticket.UserCap, "user-cap", 0, "wait while the user holds `N` slots in the pool (default the pool's)")
	r.DurationVar(&job.Timeout, "timeout", 0, "give up if there is no slot within this `DURATION`, such as 10m (default never)")
	r.DurationVar(&job.KillAfter, "kill-after", 10*time.Second, "kill a command that is being stopped this `DURATION` after SIGTERM")
	fromEnvironment(r.FlagSet, "priority", "user", "user-cap")
	if err := r.parse(args); err != nil {
		return err
	}
	if r.pool == "" || r.NArg() == 0 {
		return usagef("give a pool and a command: capsvc run --pool NAME -- COMMAND")
	}
	if job.Timeout < 0 || job.KillAfter < 0 {
		return usagef("--timeout and --kill-after must not be negative")
	}
	priority, err := readPriority(job.Ticket.Priority)
	if err != nil {
		return err
	}
	job.Client, job.URL, job.Token = r.Client, r.url, r.token
	job.Ticket.Pool, job.Ticket.Priority, job.Command = r.pool, priority, r.Args()
	if job.Ticket.Label == "" {
		// Arguments stay on this machine: they may hold prompts and secrets.
		job.Ticket.Label = filepath.Base(job.Command[0])
	}
	if strings.TrimSpace(job.Ticket.User) == "" {
		job.Ticket.User = loginAtHost()
	}
	return exitCode(job.Run(context.Background()))
}

// readPriority returns a priority as a ticket carries it, which for normal is none.
func readPriority(text string) (string, error) {
	switch priority := strings.ToLower(strings.TrimSpace(text)); priority {
	case wire.High, wire.Low:
		return priority, nil
	case wire.Normal, "":
		return "", nil
	}
	return "", usagef("--priority (or CAPSVC_PRIORITY) must be high, normal or low, not %q", text)
}

// loginAtHost names the user as the plugin does, so that both count against one user's cap.
func loginAtHost() string {
	login := cmp.Or(os.Getenv("USER"), "unknown") // A container's user may have no name.
	if me, err := user.Current(); err == nil {
		login = me.Username[strings.LastIndex(me.Username, `\`)+1:] // Windows puts a domain first.
	}
	host, _ := os.Hostname()
	return login + "@" + host
}
