package main

import (
	"context"
	"fmt"

	"capsvc/setup"
	"capsvc/wire"
)

func setupCommand(args []string) error {
	flags := newFlags("setup", `Usage: capsvc setup [flags]

Caps opencode on this machine: checks CAPSVC_URL and CAPSVC_TOKEN, puts the plugin on disk, and adds it
to opencode's config. Run it again after an upgrade. It keeps an earlier URL and token unless given others.`)
	var r setup.Request
	flags.StringVar(&r.URL, "url", "", "the service's `URL` (at first "+setup.DefaultURL+")")
	flags.StringVar(&r.Token, "token", "", "its `TOKEN`; the variable keeps it out of ps")
	flags.BoolVar(&r.Project, "project", false, "use this project's config, which a team commits, and not your global one")
	flags.BoolVar(&r.Offline, "offline", false, "do not ask the service, as when building an image")
	remove := flags.Bool("remove", false, "take out the entry, the plugin and the saved token")
	fromEnvironment(flags, "url", "token")
	if err := parse(flags, args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return usagef("setup takes no arguments: give the address as CAPSVC_URL or --url")
	}
	if *remove {
		outcome, err := setup.Remove(r.Project)
		return tell(outcome, err, "There was nothing to remove.")
	}
	outcome, err := setup.Install(context.Background(), r)
	if err := tell(outcome, err, "Nothing needed changing."); err != nil || len(outcome.Changes) == 0 {
		return err
	}
	fmt.Println("\nopencode is capped from its next start, and a running 2.x at once. To check, run: capsvc doctor")
	return nil
}

// tell prints an outcome, and passes its error on.
func tell(outcome setup.Outcome, err error, ifUnchanged string) error {
	if outcome.Service != "" {
		fmt.Println(wire.Printable(outcome.Service))
	}
	for _, change := range outcome.Changes {
		fmt.Println(wire.Printable(change))
	}
	if err == nil && len(outcome.Changes) == 0 {
		fmt.Println(ifUnchanged)
	}
	for _, note := range outcome.Notes {
		fmt.Println("Note:", wire.Printable(note))
	}
	return err
}
