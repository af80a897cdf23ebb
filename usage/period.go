package usage

import "iter"

const (
	minute = 60_000
	hour   = 60 * minute
	day    = 24 * hour
)

// lengths are those of periods, longest first.
var lengths = []int64{day, hour, 5 * minute, minute}

// A period is named by its length and its start, which is a multiple of that.
type period struct{ length, start int64 }

func periodAt(length, at int64) period { return period{length, at - at%length} }

func (p period) end() int64 { return p.start + p.length }

// periodsBetween gives those of one length that have any of the time from from until before to.
func periodsBetween(length, from, to int64) iter.Seq[period] {
	return func(yield func(period) bool) {
		for p := periodAt(length, from); max(p.start, from) < to && yield(p); {
			p.start = p.end()
		}
	}
}

// totals are a pool's own figures for a period.
type totals struct {
	Throttled   int64     `json:"throttled,omitempty"`
	HeldMS      int64     `json:"held_ms,omitempty"`
	PeakHeld    int       `json:"peak_held,omitempty"`
	PeakWaiting int       `json:"peak_waiting,omitempty"`
	Cap         int       `json:"cap,omitempty"`   // the highest
	Limit       int       `json:"limit,omitempty"` // the lowest that was learned, if any was
	Waits       histogram `json:"waits,omitempty"` // one for each grant
}

func (t *totals) add(more totals) {
	t.Throttled, t.HeldMS = t.Throttled+more.Throttled, t.HeldMS+more.HeldMS
	t.PeakHeld, t.PeakWaiting, t.Cap = max(t.PeakHeld, more.PeakHeld), max(t.PeakWaiting, more.PeakWaiting), max(t.Cap, more.Cap)
	if t.Limit == 0 || more.Limit != 0 && more.Limit < t.Limit {
		t.Limit = more.Limit
	}
	t.Waits.addAll(more.Waits)
}

// A share is one user's figures. It is an array so that its JSON is short.
type share [3]int64

const (
	grants = iota
	heldMS
	waitedMS
)

// maxUsers is how many users a period or a report tells apart. Later ones count as Others.
const maxUsers = 5000

// Others stands for the users past the limit.
const Others = "(others)"

type shares map[string]share

func (s shares) add(user string, more share) {
	sum, known := s[user]
	if !known && len(s) >= maxUsers {
		user, sum = Others, s[Others]
	}
	for i := range sum {
		sum[i] += more[i]
	}
	s[user] = sum
}
