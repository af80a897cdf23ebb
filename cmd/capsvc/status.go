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
	if err := r.parseOnePool(args); err != nil {
		return err
	}
	encoder := json.NewEncoder(os.Stdout)
	show := func(slots wire.Slots) error { return report.Write(os.Stdout, slots) }
	if *asJSON {
		show = func(slots wire.Slots) error { return encoder.Encode(slots) }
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
	encoder.SetIndent("", "  ")
	return show(slots)
}
