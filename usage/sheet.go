package usage

import (
	"cmp"
	"maps"
	"slices"
)

// A Sheet collects what is to be added to one pool's periods. Make one with Sheet{}.
type Sheet map[period]*figures

type figures struct {
	totals
	users shares
}

func (s Sheet) of(p period) *figures {
	if s[p] == nil {
		s[p] = &figures{users: shares{}}
	}
	return s[p]
}

// Grant adds a grant that came after a wait of so many milliseconds.
func (s Sheet) Grant(at int64, user string, waited int64) {
	bin := binOf(waited)
	for _, length := range lengths {
		f := s.of(periodAt(length, at))
		f.Waits.add(bin, 1)
		f.users.add(user, share{grants: 1, waitedMS: waited})
	}
}

// Hold adds a time for which a user held one slot.
func (s Sheet) Hold(user string, from, to int64) {
	for _, length := range lengths {
		for p := range periodsBetween(length, from, to) {
			f, held := s.of(p), min(to, p.end())-max(from, p.start)
			f.HeldMS += held
			f.users.add(user, share{heldMS: held})
		}
	}
}

// A Sample is how a pool stood at one moment, with the refusals that were reported then.
type Sample struct {
	Held, Waiting, Cap int
	// Limit is the lowest learned limit, or 0.
	Limit     int
	Throttled int64
}

// Sample adds one.
func (s Sheet) Sample(at int64, sample Sample) {
	for _, length := range lengths {
		s.of(periodAt(length, at)).add(totals{
			Throttled: sample.Throttled, PeakHeld: sample.Held, PeakWaiting: sample.Waiting, Cap: sample.Cap, Limit: sample.Limit,
		})
	}
}

// Sums adds what is stored to the sheet, and returns the fields to store in its place.
func (s Sheet) Sums(read Reader) (map[string]string, error) {
	// Oldest first: if two periods have one place, the later must win.
	periods := slices.SortedFunc(maps.Keys(s), func(a, b period) int { return cmp.Compare(a.start, b.start) })
	if err := load(read, periods, totalsField, func(p period, t totals) { s[p].add(t) }); err != nil {
		return nil, err
	}
	err := load(read, periods, usersField, func(p period, users shares) {
		for user, more := range s[p].users {
			users.add(user, more)
		}
		s[p].users = users
	})
	if err != nil {
		return nil, err
	}
	fields := map[string]string{}
	for _, p := range periods {
		fields[totalsField.of(p)], fields[usersField.of(p)] = encode(p, s[p].totals), encode(p, s[p].users)
	}
	return fields, nil
}
