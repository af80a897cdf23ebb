package main

import (
	"cmp"
	"os"
	"os/user"
	"strings"

	"capsvc/wire"
)

// ticketFlags adds the flags that run and proxy share.
func ticketFlags(r *remote, ticket *wire.Ticket) {
	r.StringVar(&ticket.Priority, "priority", wire.Normal, "the ticket's `CLASS`: high, normal or low; a higher one always goes first")
	r.StringVar(&ticket.User, "user", "", "the user's `NAME` (default login@hostname)")
	r.IntVar(&ticket.UserCap, "user-cap", 0, "wait while the user holds `N` slots in the pool (default the pool's)")
	fromEnvironment(r.FlagSet, "priority", "user", "user-cap")
}

// completeTicket checks those flags once they are parsed, and adds the pool and the default user.
func completeTicket(r *remote, ticket *wire.Ticket) (err error) {
	if ticket.Pool = r.pool; strings.TrimSpace(ticket.User) == "" {
		ticket.User = loginAtHost()
	}
	ticket.Priority, err = readPriority(ticket.Priority)
	return err
}

// readPriority returns a priority as a ticket carries it, which for normal is none.
func readPriority(text string) (string, error) {
	switch priority := strings.ToLower(strings.TrimSpace(text)); priority {
	case wire.High, wire.Low:
		return priority, nil
	case wire.Normal, "":
		return "", nil
	}
	return "", usagef("--priority (or CAPSVC_PRIORITY) must be high, normal or low, not %q", text)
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
