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
	// waitNotice is the last notice of the wait, until the grant.
	waitNotice string
	// uncounted is set while the user has been told that renews fail.
	uncounted bool
}

func (n *narrator) observe(p client.Progress) {
	if p.Holding {
		n.observeHolder(p)
	} else if text := n.describeWait(p); text != "" && text != n.waitNotice {
		n.waitNotice = text
		n.job.notify("%s", text)
	}
}

func (n *narrator) describeWait(p client.Progress) string {
	s := p.Status
	if p.Err != nil {
		// A service that has never answered is more likely misnamed than restarting.
		if s.State == "" || p.FailingFor > quietOutage || errors.Is(p.Err, client.ErrLimit) {
			return "waiting: " + p.Err.Error()
		}
		return ""
	}
	text := fmt.Sprintf("waiting for a slot in %s at position %d: %s", n.job.Ticket.Pool, s.Position, wire.Explain(s.Reason))
	if s.Reason == wire.Paused || s.Reason == wire.Recovering {
		return text
	}
	return fmt.Sprintf("%s (%d of %d held)", text, s.Held, s.Cap)
}

func (n *narrator) observeHolder(p client.Progress) {
	switch {
	case n.waitNotice != "":
		n.waitNotice = ""
		n.job.notify("got a slot in %s", n.job.Ticket.Pool)
	case !n.uncounted && p.FailingFor > quietOutage:
		n.uncounted = true
		n.job.notify("the command carries on, but its slot cannot be renewed: %v", p.Err)
	case n.uncounted && p.Err == nil:
		n.uncounted = false
		n.job.notify("the command is counted again")
	}
}
