package main

import (
	"crypto/rand"
	"fmt"
	"strings"

	"capsvc/redisgate"
)

func tokenCommand(args []string) error {
	flags := newFlags("token", `Usage: capsvc token [NAME [--admin]]

Prints a new token for --token or, with a NAME, a line for --tokens-file.`)
	admin := flags.Bool("admin", false, "let this user change settings and evict")
	if err := parse(flags, args); err != nil {
		return err
	}
	line := []string{rand.Text()}
	if flags.NArg() > 0 || *admin {
		words := strings.Fields(strings.Join(flags.Args(), " "))
		if len(words) != 1 || strings.HasPrefix(words[0], "#") {
			return usagef("give one NAME, with no spaces and no leading #: capsvc token NAME [--admin]")
		}
		name, err := redisgate.CleanUser(words[0])
		if err != nil {
			return usageError{err}
		}
		line = append(line, name)
	}
	if *admin {
		line = append(line, "admin")
	}
	fmt.Println(strings.Join(line, " "))
	return nil
}
