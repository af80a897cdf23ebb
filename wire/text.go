package wire

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
)

// WriteText prints the snapshot as tables for a terminal.
func (s Slots) WriteText(w io.Writer) error {
	var text strings.Builder
	listed := 0
	for i, pool := range s.Pools {
		if i > 0 {
			text.WriteString("\n")
		}
		pool.writeSettings(&text)
		pool.writeTickets(&text, len(s.Pools) == 1)
		listed += len(pool.Holders) + len(pool.Queue)
	}
	if len(s.Pools) == 0 {
		text.WriteString("No pool is in use.\n")
	}
	if listed > 0 {
		text.WriteString("\nTo get a ticket out: capsvc evict POOL ID\n")
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func (p Pool) writeSettings(text *strings.Builder) {
	fmt.Fprintf(text, "%s: %d of %d held, %d waiting", Printable(p.Name), p.Held, p.Cap, p.Waiting)
	if p.Paused {
		text.WriteString(", PAUSED")
	}
	if p.Recovering {
		text.WriteString(", RECOVERING")
	}
	fmt.Fprintf(text, "\n  cap %d (%s), order %s (%s)\n",
		p.Cap, Printable(p.Source.Cap), Printable(p.Order), Printable(p.Source.Order))
	for _, m := range p.Models {
		if m.Cap > 0 {
			fmt.Fprintf(text, "  model %s: cap %d (%s), %d held, %d waiting\n",
				Printable(m.Name), m.Cap, Printable(m.Source), m.Held, m.Waiting)
		}
	}
}

func (p Pool) writeTickets(text *strings.Builder, alone bool) {
	recent := p.Recent
	if !alone { // One pool's past should not push another's present off the screen.
		recent = recent[:min(len(recent), 3)]
	}
	writeTable(text, "holding", p.Holders, p.Held, []string{"HOLDING", "WAITED"}, func(e Entry) []string {
		return []string{span(e.HeldMS), span(e.WaitedMS)}
	})
	writeTable(text, "waiting", p.Queue, p.Waiting, []string{"WAITING", "#", "BECAUSE"}, func(e Entry) []string {
		return []string{span(e.WaitedMS), strconv.Itoa(e.Position), Explain(e.Reason)}
	})
	writeTable(text, "finished", recent, len(p.Recent), []string{"FINISHED", "HOW", "WAITED", "HELD"}, func(e Entry) []string {
		return []string{span(e.AgoMS) + " ago", Explain(e.Reason), span(e.WaitedMS), span(e.HeldMS)}
	})
}

// writeTable lists entries, out of total, under the given columns and then those that
// every ticket has. The label is last, because it is the one that may be long.
func writeTable(text *strings.Builder, state string, entries []Entry, total int, columns []string, cells func(Entry) []string) {
	if len(entries) == 0 {
		return
	}
	text.WriteString("\n")
	table := tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
	row := func(cells []string) {
		for i, cell := range cells {
			cells[i] = cmp.Or(Printable(cell), "-")
		}
		fmt.Fprintf(table, "  %s\n", strings.Join(cells, "\t"))
	}
	row(append(columns, "USER", "MODEL", "ID", "LABEL"))
	for _, e := range entries {
		row(append(cells(e), e.User, e.Model, e.ID, e.Label))
	}
	_ = table.Flush() // A strings.Builder takes every write.
	if total > len(entries) {
		fmt.Fprintf(text, "  and %d more %s\n", total-len(entries), state)
	}
}

// span rounds milliseconds to what matters at a glance.
func span(ms int64) string {
	d := time.Duration(ms) * time.Millisecond
	if d >= time.Second {
		d = d.Round(time.Second)
	}
	return d.String()
}

var reasons = map[string]string{
	PoolFull:   "the pool is full",
	ModelFull:  "the model is at its cap",
	UserCap:    "the user is at their cap",
	Paused:     "the pool is paused",
	Recovering: "the pool is recounting its holders",
	Lapsed:     "lease lapsed",
}

// Explain puts into words why a ticket waits, or why it finished.
func Explain(reason string) string { return cmp.Or(reasons[reason], reason) }

// Printable writes as escapes the characters that a terminal would obey or hide:
// controls, line breaks and marks that change the direction of text.
func Printable(s string) string {
	var out strings.Builder
	for _, r := range s {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}
