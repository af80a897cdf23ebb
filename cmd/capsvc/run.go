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
	r.StringVar(&job.Ticket.Model, "model", "", "count against the cap of the model `NAME` too")
	r.StringVar(&job.Ticket.Label, "label", "", "`TEXT` to show beside the ticket (default the program's name)")
	r.StringVar(&job.Ticket.User, "user", "", "the user's `NAME` (default login@hostname)")
	r.IntVar(&job.Ticket.UserCap, "user-cap", 0, "wait while the user holds `N` slots in the pool (default the service's)")
	r.DurationVar(&job.Timeout, "timeout", 0, "give up if there is no slot within this `DURATION`, such as 10m (default never)")
	r.DurationVar(&job.KillAfter, "kill-after", 10*time.Second, "kill an evicted command this `DURATION` after SIGTERM")
	fromEnvironment(r.FlagSet, "user", "user-cap")
	if err := r.parse(args); err != nil {
		return err
	}
	if r.pool == "" || r.NArg() == 0 {
		return usagef("give a pool and a command: capsvc run --pool NAME -- COMMAND")
	}
	if job.Timeout < 0 || job.KillAfter < 0 {
		return usagef("--timeout and --kill-after must not be negative")
	}
	job.Client, job.URL, job.Token = r.Client, r.url, r.token
	job.Ticket.Pool, job.Command = r.pool, r.Args()
	if job.Ticket.Label == "" {
		// Arguments stay on this machine: they may hold prompts and secrets.
		job.Ticket.Label = filepath.Base(job.Command[0])
	}
	if strings.TrimSpace(job.Ticket.User) == "" {
		job.Ticket.User = loginAtHost()
	}
	return exitCode(job.Run(context.Background()))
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
