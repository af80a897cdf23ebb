package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

const variableAnnotation = "environment"

// newFlags returns a flag set whose --help prints usage and then the flags.
func newFlags(name, usage string) *pflag.FlagSet {
	flags := pflag.NewFlagSet(name, pflag.ContinueOnError)
	flags.SortFlags = false
	flags.Usage = func() { fmt.Printf("%s\n\nFlags:\n%s", strings.TrimSpace(usage), flags.FlagUsages()) }
	return flags
}

// fromEnvironment lets the environment set these flags: CAPSVC_USER_CAP for --user-cap.
func fromEnvironment(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		_ = flags.SetAnnotation(name, variableAnnotation, []string{"CAPSVC_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))})
	}
}

// parse reads the arguments, then the variables of the flags that they left out. A variable
// never becomes a flag's default, which --help would print.
func parse(flags *pflag.FlagSet, args []string) error {
	err := flags.Parse(args)
	if errors.Is(err, pflag.ErrHelp) {
		return err
	}
	if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return badValue("--"+bad.GetFlag().Name, bad.GetValue(), bad.GetFlag())
	}
	if err != nil {
		return usagef("%v; see --help", err)
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		for _, name := range flag.Annotations[variableAnnotation] {
			if value := strings.TrimSpace(os.Getenv(name)); value != "" && !flag.Changed && flags.Set(flag.Name, value) != nil {
				err = badValue(name, value, flag)
			}
		}
	})
	return err
}

// Secrets are string flags, which take any value, so none is ever quoted here.
func badValue(source, value string, flag *pflag.Flag) error {
	wanted := map[string]string{
		"int":      "a whole number",
		"uint":     "a whole number from 0 up",
		"bool":     "true or false",
		"duration": "a duration with its unit, such as 30s or 5m",
	}[flag.Value.Type()]
	return usagef("%s must be %s, not %q", source, cmp.Or(wanted, flag.Value.Type()), value)
}
