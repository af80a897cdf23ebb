package main

import (
	"crypto/rand"
	"fmt"
	"strings"

	"capsvc/httpapi"
)

func tokenCommand(args []string) error {
	flags := newFlags("token", `Usage: capsvc token [NAME [--admin] [--batch]]

Prints a new token for --token or, with a NAME, a line for --tokens-file.`)
	admin := flags.Bool("admin", false, "let this user change settings and evict")
	batch := flags.Bool("batch", false, "give all this user's tickets low priority")
	if err := parse(flags, args); err != nil {
		return err
	}
	if flags.NArg() == 0 && !*admin && !*batch {
		fmt.Println(rand.Text())
		return nil
	}
	line, err := httpapi.NewTokenLine(strings.Join(flags.Args(), " "), *admin, *batch)
	if err != nil {
		return usageError{err}
	}
	fmt.Println(line)
	return nil
}
