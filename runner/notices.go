package runner

import (
	"errors"
	"fmt"
	"time"

	"capsvc/client"
	"capsvc/wire"
)

// quietOutage is how long calls may fail before that is worth a notice.
const quietOutage = 5 * time.Second

func (j Job) notify(format string, args ...any) {
	fmt.Fprintf(j.Notices, "capsvc: %s\n", wire.Printable(fmt.Sprintf(format, args...)))
}

// A narrator turns a ticket's progress into notices, and repeats none.
type narrator struct {
	job Job
	// lastWait is what the last notice of the wait was about, until the grant.
	lastWait string
	// uncounted is set while the user has been told that renews fail.
	uncounted bool
}

func (n *narrator) observe(p client.Progress) {
	switch s := p.Status; {
	case p.Holding:
		n.observeHolder(p)
	case p.Err == nil:
		// Why may hold a countdown, whose every step is not worth a notice.
		n.notifyWait(fmt.Sprintln(s.Position, s.Reason, s.Held, s.Cap), "waiting for a slot in %s at position %d: %s", n.job.Ticket.Pool, s.Position, s.Why)
	case s.State == "" || p.FailingFor > quietOutage || errors.Is(p.Err, client.ErrLimit):
		// A service that has never answered is more likely misnamed than restarting.
		n.notifyWait(p.Err.Error(), "waiting: %v", p.Err)
	}
}

func (n *narrator) notifyWait(about, format string, args ...any) {
	if about != n.lastWait {
		n.lastWait = about
		n.job.notify(format, args...)
	}
}

func (n *narrator) observeHolder(p client.Progress) {
	switch {
	case n.lastWait != "":
		n.lastWait = ""
		n.job.notify("got a slot in %s", n.job.Ticket.Pool)
	case !n.uncounted && p.FailingFor > quietOutage:
		n.uncounted = true
		n.job.notify("the command carries on, but its slot cannot be renewed: %v", p.Err)
	case n.uncounted && p.Err == nil:
		n.uncounted = false
		n.job.notify("the command is counted again")
	}
}
