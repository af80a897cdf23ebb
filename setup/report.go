package setup

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"capsvc/wire"
)

// The verdicts, as they are printed.
const (
	fine    = "ok"
	notable = "note"
	failed  = "FAIL"
)

type finding struct{ verdict, text string }

// findings are what one line of opencode would meet.
type findings struct {
	list      []finding
	providers []providerRow
}

func (f *findings) say(verdict, format string, args ...any) {
	f.list = append(f.list, finding{verdict, fmt.Sprintf(format, args...)})
}

// A Report is what Examine found.
type Report struct {
	lines  []line
	byLine []findings
}

// Passed says whether opencode would be capped, and accepted by the service.
func (r Report) Passed() bool {
	return !slices.ContainsFunc(r.byLine, func(f findings) bool {
		return slices.ContainsFunc(f.list, func(found finding) bool { return found.verdict == failed })
	})
}

// Write prints each finding once, and names the line of opencode where it does not hold for all.
func (r Report) Write(w io.Writer) error {
	var text strings.Builder
	var said []finding
	var rows []providerRow
	for i, f := range r.byLine {
		for _, found := range f.list {
			if slices.Contains(said, found) {
				continue
			}
			said = append(said, found)
			if slices.ContainsFunc(r.byLine, func(other findings) bool { return !slices.Contains(other.list, found) }) {
				found.text = fmt.Sprintf("On opencode %s: %s", r.lines[i], found.text)
			}
			fmt.Fprintf(&text, "%-4s  %s\n", found.verdict, wire.Printable(found.text))
		}
		for _, row := range f.providers {
			if !slices.Contains(rows, row) {
				rows = append(rows, row)
			}
		}
	}
	if len(rows) > 0 {
		table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
		fmt.Fprint(table, "\nPROVIDER\tPOOL\tCAP\n")
		for _, row := range rows {
			fmt.Fprintf(table, "%s\t%s\t%s\n", wire.Printable(row.provider), wire.Printable(row.pool), wire.Printable(row.cap))
		}
		_ = table.Flush() // It writes to memory.
	}
	if r.Passed() {
		text.WriteString("\nopencode is capped here.\n")
	} else {
		text.WriteString("\nopencode would run uncapped here, or be refused.\n")
	}
	_, err := io.WriteString(w, text.String())
	return err
}
