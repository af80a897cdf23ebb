package redisgate

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"capsvc/wire"
)

// This file reads the script's reply, whose shape is at the head of scripts.lua.

// errUnexpectedReply means that the script and this package disagree, which is a bug.
var errUnexpectedReply = errors.New("the script's reply is not understood")

// A version counts a pool's changes within an epoch. Other replicas are told of each.
type version struct {
	epoch    string
	revision int64
}

func (r *row) version() version { return version{epoch: r.text(), revision: r.int64()} }

// What a pool needs after an execution.
const (
	behind  = "behind"  // another execution at once
	busy    = "busy"    // frequent sweeps
	idle    = "idle"    // a sweep now and then
	retired = "retired" // nothing
)

// A reply is the outcome of one execution.
type reply struct {
	version
	changed  bool
	now      int64 // microseconds
	activity string
	per      string
	cap      int
	due      time.Duration // until a rate or a cool-down allows a grant, or 0
	events   []event
	stored   storedSettings // if they are not those that the script was given
	answers  []string
}

func parseReply(rows []string, calls int) (reply, error) {
	if len(rows) != 3+calls {
		return reply{}, fmt.Errorf("%w: %d rows for %d calls", errUnexpectedReply, len(rows), calls)
	}
	header := newRow(rows[0])
	r := reply{
		version: header.version(), changed: header.flag(), now: header.int64(),
		activity: header.oneOf(behind, busy, idle, retired), per: header.oneOf(wire.PerSubagent, wire.PerRequest),
		cap: header.int(), due: time.Duration(header.int64()) * time.Microsecond, answers: rows[3:],
	}
	r.stored.stamp, r.stored.json, _ = strings.Cut(rows[2], "\t")
	var err error
	r.events, err = parseEvents(rows[1])
	return r, errors.Join(header.end(), err)
}

// The kinds of event, beside the reasons why a ticket finishes.
const (
	Granted   = "granted"
	Adopted   = "adopted"
	Throttled = "throttled" // its release reported a refusal by the provider
	cut       = "cut"       // its caller hung up
)

// An event is one ticket's change of state.
type event struct {
	kind, id string
	since    int64 // when it arrived if it now holds; when it was granted, or 0, if it finished
}

func parseEvents(rows string) (events []event, err error) {
	for text := range strings.Lines(rows) {
		r := newRow(strings.TrimSuffix(text, "\n"))
		kind := r.oneOf(Granted, wire.Released, Adopted, Throttled, cut, wire.Cancelled, wire.Evicted, wire.Lapsed)
		events = append(events, event{kind: kind, id: r.text(), since: r.int64()})
		if err := r.end(); err != nil {
			return nil, err
		}
	}
	return events, nil
}

// A ticketAnswer is the answer to an acquire, a renew or a release.
type ticketAnswer struct {
	wire.Status
	adopted bool // by that call
	// unexplained is set for a waiter that was to be parked. It has no position or reason.
	unexplained bool
}

func parseTicketAnswer(text, model string) (a ticketAnswer, err error) {
	r := newRow(text)
	switch r.oneOf("held", "parked", "waiting", "finished") {
	case "held":
		a.Status = wire.Status{State: wire.Held, Place: r.int64(), Over: r.flag()}
		a.adopted = r.flag()
	case "parked":
		a.Status, a.unexplained = wire.Status{State: wire.Waiting, Place: r.int64()}, true
	case "waiting":
		a.Status = wire.Status{State: wire.Waiting, Place: r.int64(), Position: r.int()}
		o := r.obstacle()
		a.Reason, a.Cap, a.Held, a.Why = o.reason, o.cap, o.held, o.explain(model)
	case "finished":
		a.Status = finished(r.oneOf(wire.Released, wire.Cancelled, wire.Evicted))
	}
	return a, r.end()
}

func finished(reason string) wire.Status {
	if reason == wire.Released {
		return wire.Status{State: wire.Released, Reason: reason}
	}
	return wire.Status{State: wire.Ended, Reason: reason}
}
