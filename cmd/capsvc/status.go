package main

import (
	"encoding/json"
	"os"

	"golang.org/x/term"

	"capsvc/report"
	"capsvc/wire"
)

func statusCommand(args []string) error {
	r := newRemote("status", "Usage: capsvc status [POOL] [flags]\n\nShows who has the slots, who waits and why, and what finished lately.")
	watch := r.BoolP("watch", "w", false, "keep showing changes, until Ctrl-C")
	asJSON := r.Bool("json", false, "print what /slots answers; with --watch, one snapshot a line")
	limit := r.Int("limit", 20, "list at most `N` tickets in each table, from 0 to 1000")
	clients := r.Bool("clients", false, "show instead who was heard from in the last day, with which program and version")
	if err := r.parseOnePool(args); err != nil {
		return err
	}
	if *clients && (*watch || r.pool != "") {
		return usagef("--clients is one list for all pools; leave out the pool and --watch")
	}
	if *clients {
		return showClients(r, *asJSON)
	}
	show := func(slots wire.Slots) error { return report.Write(os.Stdout, slots) }
	if *asJSON {
		show = func(slots wire.Slots) error { return json.NewEncoder(os.Stdout).Encode(slots) }
	}
	if *watch && !*asJSON && term.IsTerminal(int(os.Stdout.Fd())) {
		return watchScreen(follow(r, *limit))
	}
	if *watch {
		return watchStream(follow(r, *limit), show)
	}

	ctx, cancel := oneCall()
	defer cancel()
	slots, err := r.Slots(ctx, r.pool, *limit)
	if err != nil {
		return err
	}
	if *asJSON {
		return printJSON(slots)
	}
	return show(slots)
}

func showClients(r *remote, asJSON bool) error {
	ctx, cancel := oneCall()
	defer cancel()
	clients, err := r.Clients(ctx)
	if err != nil {
		return err
	}
	if asJSON {
		return printJSON(clients)
	}
	return report.WriteClients(os.Stdout, clients)
}

func printJSON(value any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
