// Command capsvc serves shared caps on concurrency, and is also their command line.
package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"capsvc/plugin"
)

var version = plugin.Version()

type command struct {
	summary string
	run     func(args []string) error
}

var commands = map[string]command{
	"setup":  {"cap opencode on this machine", setupCommand},
	"doctor": {"check that opencode here is capped", doctorCommand},
	"token":  {"make a token", tokenCommand},
	"status": {"show who has the slots, and who waits", statusCommand},
	"usage":  {"show how busy the pools were, and who used them", usageCommand},
	"remove": {"forget a pool that has no ticket", removeCommand},
	"set":    {"change a pool's settings", setCommand},
	"pause":  {"stop a pool from granting", pauseCommand},
	"resume": {"let a pool grant again", resumeCommand},
	"evict":  {"end a ticket, or all of one user's", evictCommand},
	"proxy":  {"put any agent's model requests under the cap", proxyCommand},
	"run":    {"hold a slot while a command runs", runCommand},
}

// An exitCode ends the program with that status and no message.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// A usageError is a fault in the arguments.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() {
	err := dispatch(os.Args[1:])
	if err == nil || errors.Is(err, pflag.ErrHelp) {
		return
	}
	if code, silent := errors.AsType[exitCode](err); silent {
		os.Exit(int(code))
	}
	fmt.Fprintln(os.Stderr, "capsvc:", err)
	if _, usage := errors.AsType[usageError](err); usage {
		os.Exit(2)
	}
	os.Exit(1)
}

func dispatch(args []string) error {
	if len(args) == 0 || strings.HasPrefix(args[0], "-") {
		return serve(args)
	}
	if args[0] == "help" {
		return dispatch(append(args[1:], "--help"))
	}
	command, ok := commands[args[0]]
	if !ok {
		return usagef("there is no command %q; with none capsvc serves, and the others are:\n%s", args[0], commandList())
	}
	return command.run(args[1:])
}

func commandList() string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(commands)) {
		lines = append(lines, fmt.Sprintf("  %-8s %s", name, commands[name].summary))
	}
	return strings.Join(lines, "\n")
}
