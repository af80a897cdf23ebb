package usage

import (
	"cmp"
	"slices"

	"capsvc/wire"
)

// Summarize reports on one pool, but for its name. If the pool was idle throughout, the series is empty.
func Summarize(w Window, read Reader) (wire.PoolUsage, error) {
	var steps []period
	var whole totals
	byStep := map[period]*totals{}
	covering, err := w.descend(read, func(p period, t totals) {
		step := periodAt(w.Step, p.start)
		if byStep[step] == nil {
			steps, byStep[step] = append(steps, step), &totals{}
		}
		byStep[step].add(t)
		whole.add(t)
	})
	if err != nil {
		return wire.PoolUsage{}, err
	}
	u := wire.PoolUsage{
		Grants: whole.Waits.count(), Throttled: whole.Throttled, HeldMS: whole.HeldMS,
		WaitP50MS: whole.Waits.quantile(0.5), WaitP95MS: whole.Waits.quantile(0.95),
	}
	for _, step := range steps {
		t := byStep[step]
		u.Series = append(u.Series, wire.Step{
			AtMS: step.start, Grants: t.Waits.count(), Throttled: t.Throttled, HeldMS: t.HeldMS,
			PeakHeld: t.PeakHeld, PeakWaiting: t.PeakWaiting, Cap: t.Cap, Limit: t.Limit, WaitP95MS: t.Waits.quantile(0.95),
		})
	}
	u.Users, err = usersOf(read, covering)
	return u, err
}

// descend calls use, oldest first, for each of the window's shortest periods in which the pool was
// used. It looks at a day's hours only if that day is stored, and so on down.
// It returns the fewest periods that cover the same use.
func (w Window) descend(read Reader, use func(period, totals)) (covering []period, err error) {
	candidates, coveredFrom := slices.Collect(periodsBetween(day, w.From, w.To+1)), w.To+1
	for i, length := range lengths {
		var shorter []period
		// The window may start in the middle of a period. From the next on, periods of this length cover it.
		wholeFrom := periodAt(length, w.From+length-1).start
		err := load(read, candidates, period.totalsField, func(p period, t totals) {
			if p.start >= wholeFrom && p.start < coveredFrom {
				covering = append(covering, p)
			}
			if length == w.shortestPeriod() {
				use(p, t)
			} else {
				shorter = slices.AppendSeq(shorter, periodsBetween(lengths[i+1], max(p.start, w.From), min(p.end(), w.To+1)))
			}
		})
		if err != nil || len(shorter) == 0 {
			return covering, err
		}
		candidates, coveredFrom = shorter, wholeFrom
	}
	return covering, nil
}

func usersOf(read Reader, periods []period) ([]wire.UserUsage, error) {
	sums := shares{}
	err := load(read, periods, period.usersField, func(_ period, users shares) {
		for user, more := range users {
			sums.add(user, more)
		}
	})
	users := []wire.UserUsage{}
	for user, sum := range sums {
		users = append(users, wire.UserUsage{User: user, Grants: sum[grants], HeldMS: sum[heldMS], WaitedMS: sum[waitedMS]})
	}
	slices.SortFunc(users, func(a, b wire.UserUsage) int {
		return cmp.Or(cmp.Compare(b.HeldMS, a.HeldMS), cmp.Compare(a.User, b.User))
	})
	return users, err
}

// Weight is how much a pool was used for as long as usage is kept, in milliseconds held. It is 0
// only if the pool was idle throughout.
func Weight(now int64, read Reader) (weight int64, err error) {
	days := slices.Collect(periodsBetween(day, now-Longest.Milliseconds(), now+1))
	err = load(read, days, period.totalsField, func(_ period, t totals) { weight += 1 + t.HeldMS })
	return weight, err
}
