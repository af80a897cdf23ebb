package report

import (
	"fmt"
	"io"
	"strings"
	"time"

	"capsvc/wire"
)

const (
	localTime = "Mon 2 Jan 15:04"
	// maxTimes is the most rows in a table by time.
	maxTimes = 31
)

// WriteUsage prints each pool's totals and its first users. For a single pool it adds a table by time.
func WriteUsage(w io.Writer, u wire.Usage, maxUsers uint) error {
	var text strings.Builder
	fmt.Fprintf(&text, "From %s to %s\n", time.UnixMilli(u.FromMS).Format(localTime), time.UnixMilli(u.ToMS).Format(localTime+" MST"))
	if len(u.Pools) == 0 {
		text.WriteString("\nNothing was used.\n")
	}
	for _, p := range u.Pools {
		fmt.Fprintf(&text, "\n%s: %d grants, %d refused by the provider, slots held for %s\n", wire.Printable(p.Name), p.Grants, p.Throttled, span(p.HeldMS))
		if p.Grants > 0 {
			fmt.Fprintf(&text, "  half waited at most %s, and 95%% at most %s\n", span(p.WaitP50MS), span(p.WaitP95MS))
		}
		writeUsers(&text, p, maxUsers)
		if len(u.Pools) == 1 {
			writeTimes(&text, u, p.Series)
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func writeUsers(text *strings.Builder, p wire.PoolUsage, maxUsers uint) {
	listed := p.Users[:min(uint(len(p.Users)), maxUsers)]
	rows := [][]string{{"HELD", "SHARE", "GRANTS", "MEAN WAIT", "USER"}}
	for _, u := range listed {
		share := fmt.Sprintf("%.0f%%", 100*float64(u.HeldMS)/float64(max(p.HeldMS, 1)))
		rows = append(rows, []string{span(u.HeldMS), share, fmt.Sprint(u.Grants), span(u.WaitedMS / max(u.Grants, 1)), u.User})
	}
	if len(listed) > 0 {
		writeTable(text, rows)
	}
	if more := len(p.Users) - len(listed); more > 0 {
		fmt.Fprintf(text, "  and %d more users, whom --limit lists\n", more)
	}
}

// writeTimes joins the steps into rows of a round length, by the local clock. Idle ones are left out.
func writeTimes(text *strings.Builder, u wire.Usage, series []wire.Step) {
	var length int64
	for _, round := range []time.Duration{time.Minute, 5 * time.Minute, time.Hour, 6 * time.Hour, 24 * time.Hour} {
		if length = round.Milliseconds(); (u.ToMS-u.FromMS)/length < maxTimes {
			break
		}
	}
	_, zone := time.UnixMilli(u.ToMS).Zone()
	startOf := func(step wire.Step) int64 { return step.AtMS - (step.AtMS+int64(zone)*1000)%length }

	rows := [][]string{{"FROM", "MEAN HELD", "MOST HELD", "CAP", "MOST WAITING", "GRANTS", "REFUSED"}}
	for len(series) > 0 {
		start, sum := startOf(series[0]), wire.Step{}
		for ; len(series) > 0 && startOf(series[0]) == start; series = series[1:] {
			step := series[0]
			sum.Grants, sum.Throttled, sum.HeldMS = sum.Grants+step.Grants, sum.Throttled+step.Throttled, sum.HeldMS+step.HeldMS
			sum.PeakHeld, sum.PeakWaiting, sum.Cap = max(sum.PeakHeld, step.PeakHeld), max(sum.PeakWaiting, step.PeakWaiting), max(sum.Cap, step.Cap)
		}
		lasted := max(1, min(start+length, u.ToMS)-max(start, u.FromMS))
		rows = append(rows, []string{
			time.UnixMilli(start).Format(localTime), fmt.Sprintf("%.1f", float64(sum.HeldMS)/float64(lasted)),
			fmt.Sprint(sum.PeakHeld), numberOrNone(sum.Cap), fmt.Sprint(sum.PeakWaiting), fmt.Sprint(sum.Grants), fmt.Sprint(sum.Throttled),
		})
	}
	writeTable(text, rows)
}
