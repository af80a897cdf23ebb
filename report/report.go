// Package report draws what the service answers as tables, for a terminal. What users wrote stays text.
package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"capsvc/wire"
)

// Write prints a snapshot, with the idle pools last, and last of all those that nobody configured.
func Write(w io.Writer, s wire.Slots) error {
	var text strings.Builder
	listed := 0
	for i, pool := range slices.SortedStableFunc(slices.Values(s.Pools), func(a, b wire.Pool) int { return idleness(a) - idleness(b) }) {
		if i > 0 {
			text.WriteString("\n")
		}
		writeSettings(&text, pool)
		writeTickets(&text, pool, len(s.Pools) == 1)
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

func idleness(p wire.Pool) int {
	switch {
	case p.Held+p.Waiting > 0 || p.Problem != "":
		return 0
	case p.Unconfigured:
		return 2
	}
	return 1
}

func writeSettings(text *strings.Builder, p wire.Pool) {
	line := func(format string, args ...any) {
		text.WriteString(wire.Printable(fmt.Sprintf(format, args...)) + "\n")
	}
	if p.Problem != "" {
		line("%s: CANNOT BE READ: %s", p.Name, p.Problem)
		return
	}
	state := ""
	if p.Paused {
		state += ", PAUSED"
	}
	if p.Recovering {
		state += ", RECOVERING"
	}
	line("%s: %d of %d held, %d waiting%s", p.Name, p.Held, p.Cap, p.Waiting, state)

	var settings []string
	for _, s := range [][2]string{
		{"cap", strconv.Itoa(p.Cap)}, {"order", p.Order}, {"per", p.Per}, {"user_cap", numberOrNone(p.UserCap)},
		{"rate", string(cmp.Or(p.Rate, wire.NoRate))}, {"adapt", map[bool]string{true: "on", false: "off"}[p.Adapt]},
	} {
		settings = append(settings, fmt.Sprintf("%s %s (%s)", strings.ReplaceAll(s[0], "_", " "), s[1], p.Source[s[0]]))
	}
	for some := range slices.Chunk(settings, 3) {
		line("  %s", strings.Join(some, ", "))
	}
	if p.Unconfigured {
		line("  not configured: no flag or stored setting names this pool")
	}
	if len(p.Aliases) > 0 {
		line("  also named %s", strings.Join(p.Aliases, ", "))
	}
	if p.FlagsDiffer {
		line("  replicas have different flags: the lower limits hold until those with them have been gone for 10 s")
	}
	for _, m := range p.Models {
		if m.Cap > 0 {
			line("  model %s: cap %d (%s), %d held, %d waiting", m.Name, m.Cap, m.Source, m.Held, m.Waiting)
		}
		if m.Note != "" {
			line("  model %s: %s", cmp.Or(m.Name, "-"), m.Note)
		}
	}
}

func numberOrNone(n int) string {
	if n == 0 {
		return "none"
	}
	return strconv.Itoa(n)
}

func writeTickets(text *strings.Builder, p wire.Pool, alone bool) {
	recent := p.Recent
	if !alone { // One pool's past should not push another's present off the screen.
		recent = recent[:min(len(recent), 3)]
	}
	writeEntries(text, "holding", p.Holders, p.Held, []string{"HOLDING", "WAITED"}, func(e wire.Entry) []string {
		return []string{span(e.HeldMS), span(e.WaitedMS)}
	})
	writeEntries(text, "waiting", p.Queue, p.Waiting, []string{"WAITING", "#", "PRIORITY", "BECAUSE"}, func(e wire.Entry) []string {
		return []string{span(e.WaitedMS), strconv.Itoa(e.Position), cmp.Or(e.Priority, wire.Normal), cmp.Or(e.Why, e.Reason)}
	})
	writeEntries(text, "finished", recent, len(p.Recent), []string{"FINISHED", "HOW", "WAITED", "HELD"}, func(e wire.Entry) []string {
		return []string{span(e.AgoMS) + " ago", strings.Replace(e.Reason, wire.Lapsed, "lease lapsed", 1), span(e.WaitedMS), span(e.HeldMS)}
	})
}

// writeEntries lists entries, out of total, under the given columns and then those that
// every ticket has. The label is last, because it is the one that may be long.
func writeEntries(text *strings.Builder, state string, entries []wire.Entry, total int, columns []string, cells func(wire.Entry) []string) {
	if len(entries) == 0 {
		return
	}
	rows := [][]string{append(columns, "USER", "MODEL", "ID", "LABEL")}
	for _, e := range entries {
		rows = append(rows, append(cells(e), e.User, e.Model, e.ID, e.Label))
	}
	writeTable(text, rows)
	if total > len(entries) {
		fmt.Fprintf(text, "  and %d more %s\n", total-len(entries), state)
	}
}
