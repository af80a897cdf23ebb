package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/mattn/go-colorable"
	"golang.org/x/term"

	"capsvc/client"
	"capsvc/report"
	"capsvc/wire"
)

// An update is a snapshot, or why there is none.
type update struct {
	slots wire.Slots
	err   error
}

// follow reconnects to the event stream for as long as the process lives.
// An outage is reported once, however long it lasts.
func follow(r *remote, limit int) <-chan update {
	updates := make(chan update)
	go func() {
		for reported := false; ; time.Sleep(time.Second) {
			err := r.Events(context.Background(), r.pool, limit, func(slots wire.Slots) {
				reported = false
				updates <- update{slots: slots}
			})
			if !reported || client.Refused(err) {
				reported = true
				updates <- update{err: err}
			}
		}
	}()
	return updates
}

// watchStream prints one snapshot after another, for a pipe or a log.
func watchStream(updates <-chan update, show func(wire.Slots) error) error {
	for {
		switch u := <-updates; {
		case client.Refused(u.err):
			return u.err
		case u.err != nil:
			fmt.Fprintf(os.Stderr, "capsvc: trying again: %v\n", u.err)
		default:
			if err := show(u.slots); err != nil {
				return err
			}
		}
	}
}

// watchScreen keeps the latest snapshot on the terminal, and its ages running.
func watchScreen(updates <-chan update) error {
	screen := colorable.NewColorableStdout()
	u, tick := <-updates, time.NewTicker(time.Second)
	for !client.Refused(u.err) {
		var text strings.Builder
		if u.err != nil {
			fmt.Fprintf(&text, "Trying again.\n%v\n", u.err)
		} else {
			_ = report.Write(&text, u.slots) // A strings.Builder takes every write.
		}
		draw(screen, text.String())
		select {
		case u = <-updates:
			tick.Reset(time.Second)
		case <-tick.C:
			age(u.slots, time.Second.Milliseconds())
		}
	}
	return u.err
}

// age moves a snapshot on in time, since the service sends none just because ages grow.
func age(slots wire.Slots, ms int64) {
	for _, pool := range slots.Pools {
		for i := range pool.Holders {
			pool.Holders[i].HeldMS += ms
		}
		for i := range pool.Queue {
			pool.Queue[i].WaitedMS += ms
		}
		for i := range pool.Recent {
			pool.Recent[i].AgoMS += ms
		}
	}
}

// draw replaces the screen with as much of text as fits, so that the top stays in view.
func draw(screen io.Writer, text string) {
	const home, clearLine, clearBelow = "\x1b[H", "\x1b[K", "\x1b[J"
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	if width, height, err := term.GetSize(int(os.Stdout.Fd())); err == nil && height > 2 {
		if len(lines) >= height {
			lines = append(lines[:height-2], "(more below: name one pool, or lower --limit)")
		}
		for i, line := range lines {
			lines[i] = fmt.Sprintf("%.*s", width-1, line)
		}
	}
	fmt.Fprint(screen, home+strings.Join(lines, clearLine+"\n")+clearLine+"\n"+clearBelow)
}
