package usage

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"capsvc/wire"
)

// Longest is how far back usage is kept.
const Longest = 30 * 24 * time.Hour

var (
	numberAndUnit = regexp.MustCompile(`^(\d+(?:\.\d+)?) *([a-z]+?)s?$`)
	units         = map[string]float64{
		"min": minute, "minute": minute, "hr": hour, "hour": hour, "d": day, "day": day, "w": 7 * day, "week": 7 * day,
	}
)

// ParseSince reads how far back to report, as people type it: 90m, 1h30m, 7d or "2 weeks". Nothing is a day.
func ParseSince(typed string) (time.Duration, error) {
	text := cmp.Or(strings.ToLower(strings.TrimSpace(typed)), "24h")
	since, _ := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if parts := numberAndUnit.FindStringSubmatch(text); parts != nil && units[parts[2]] != 0 {
		n, _ := strconv.ParseFloat(parts[1], 64)
		since = time.Duration(min(n*units[parts[2]], 365*day)) * time.Millisecond
	}
	switch {
	case since <= 0:
		return 0, wire.Errorf(wire.BadRequest, "since must be a length of time with its unit, such as 90m, 24h or 7d, not %.40q", typed)
	case since > Longest:
		return 0, wire.Errorf(wire.BadRequest, "usage is kept for 30 days, so since must be 30d or less")
	}
	return since, nil
}

// A Window is the time that a report covers, and the length of the steps in its series.
type Window struct{ From, To, Step int64 }

// NewWindow reaches back from now. It starts with a whole step, or a whole hour if steps are longer.
func NewWindow(now int64, since time.Duration) Window {
	w, length := Window{To: now, Step: 3 * hour}, since.Milliseconds()
	switch {
	case length <= 5*hour:
		w.Step = minute
	case length <= day:
		w.Step = 5 * minute
	case length <= 12*day:
		w.Step = hour
	}
	w.From = periodAt(w.shortestPeriod(), now-length).start
	return w
}

func (w Window) shortestPeriod() int64 { return min(w.Step, hour) }

// fewestPeriods covers the window with the longest periods that fit. The last may not have ended.
func (w Window) fewestPeriods() (periods []period) {
	for at := w.From; at <= w.To; {
		longest := slices.IndexFunc(lengths, func(length int64) bool { return at%length == 0 })
		p := period{lengths[longest], at}
		periods, at = append(periods, p), p.end()
	}
	return periods
}
