package redisgate

import (
	"errors"
	"fmt"
	"strings"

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
	events   []event
	answers  []string
}

func parseReply(rows []string, calls int) (reply, error) {
	if len(rows) != 2+calls {
		return reply{}, fmt.Errorf("%w: %d rows for %d calls", errUnexpectedReply, len(rows), calls)
	}
	header := newRow(rows[0])
	r := reply{
		version: header.version(), changed: header.flag(), now: header.int64(),
		activity: header.oneOf(behind, busy, idle, retired), answers: rows[2:],
	}
	var err error
	r.events, err = parseEvents(rows[1])
	return r, errors.Join(header.end(), err)
}

// The kinds of event, beside the reasons why a ticket finishes.
const (
	Granted = "granted"
	Adopted = "adopted"
	cut     = "cut" // its caller hung up
)

// An event is one ticket's change of state.
type event struct {
	kind, id string
	since    int64 // when it arrived if it now holds; when it was granted, or 0, if it finished
}

func parseEvents(rows string) (events []event, err error) {
	for text := range strings.Lines(rows) {
		r := newRow(strings.TrimSuffix(text, "\n"))
		kind := r.oneOf(Granted, wire.Released, Adopted, cut, wire.Cancelled, wire.Evicted, wire.Lapsed)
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

func parseTicketAnswer(text string) (a ticketAnswer, err error) {
	r := newRow(text)
	switch r.oneOf("held", "parked", "waiting", "finished") {
	case "held":
		a.Status = wire.Status{State: wire.Held, Place: r.int64(), Over: r.flag()}
		a.adopted = r.flag()
	case "parked":
		a.Status, a.unexplained = wire.Status{State: wire.Waiting, Place: r.int64()}, true
	case "waiting":
		a.Status = wire.Status{State: wire.Waiting, Place: r.int64(), Position: r.int(), Reason: r.waitReason(), Cap: r.int(), Held: r.int()}
	case "finished":
		a.Status = finished(r.oneOf(wire.Released, wire.Cancelled, wire.Evicted))
	}
	return a, r.end()
}

func (r *row) waitReason() string {
	return r.oneOf(wire.PoolFull, wire.ModelFull, wire.UserCap, wire.Paused, wire.Recovering)
}

func finished(reason string) wire.Status {
	if reason == wire.Released {
		return wire.Status{State: wire.Released, Reason: reason}
	}
	return wire.Status{State: wire.Ended, Reason: reason}
}
