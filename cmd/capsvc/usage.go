package main

import (
	"os"

	"capsvc/report"
)

func usageCommand(args []string) error {
	r := newRemote("usage", "Usage: capsvc usage [POOL] [flags]\n\nShows how busy the pools were, who used them, how long they waited, and how often the provider refused.")
	since := r.String("since", "24h", "look back over this `TIME`, such as 90m or 7d, up to 30d")
	asJSON := r.Bool("json", false, "print what /v1/usage answers")
	limit := r.Uint("limit", 10, "list at most `N` users of each pool")
	if err := r.parseOnePool(args); err != nil {
		return err
	}
	ctx, cancel := oneCall()
	defer cancel()
	usage, err := r.Client.Usage(ctx, r.pool, *since)
	if err != nil {
		return err
	}
	if *asJSON {
		return printJSON(usage)
	}
	return report.WriteUsage(os.Stdout, usage, *limit)
}
