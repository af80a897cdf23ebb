package main

import (
	"context"
	"os"

	"capsvc/setup"
)

func doctorCommand(args []string) error {
	flags := newFlags("doctor", `Usage: capsvc doctor

Checks what an opencode that is started in this folder and environment would meet: its entry, the plugin's
files, the service, the token and the versions. Exits with 1, naming the fix, if it would run uncapped or be refused.`)
	if err := parse(flags, args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return usagef("unexpected argument %q", flags.Arg(0))
	}
	report, err := setup.Examine(context.Background())
	if err != nil {
		return err
	}
	if err := report.Write(os.Stdout); err != nil || report.Passed() {
		return err
	}
	return exitCode(1)
}
