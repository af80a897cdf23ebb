package usage

import (
	"cmp"
	"slices"

	"capsvc/wire"
)

// Total reports one pool's totals, with no name, users or series. It is nil if the pool was idle throughout.
func Total(w Window, read Reader) (*wire.PoolUsage, error) {
	var sum totals
	used := false
	err := load(read, w.fewestPeriods(), totalsField, func(_ period, t totals) {
		sum.add(t)
		used = true
	})
	if err != nil || !used {
		return nil, err
	}
	return &wire.PoolUsage{
		Grants: sum.Waits.count(), Throttled: sum.Throttled, HeldMS: sum.HeldMS,
		WaitP50MS: sum.Waits.quantile(0.5), WaitP95MS: sum.Waits.quantile(0.95),
		Users: []wire.UserUsage{}, Series: []wire.Step{},
	}, nil
}

// Summarize is Total with the users and the series.
func Summarize(w Window, read Reader) (*wire.PoolUsage, error) {
	u, err := Total(w, read)
	if u == nil {
		return nil, err
	}
	if u.Series, err = seriesOf(w, read); err != nil {
		return nil, err
	}
	if u.Users, err = usersOf(w, read); err != nil {
		return nil, err
	}
	return u, nil
}

func seriesOf(w Window, read Reader) ([]wire.Step, error) {
	var steps []period
	byStep := map[period]*totals{}
	err := w.descend(read, func(p period, t totals) {
		step := periodAt(w.Step, p.start)
		if byStep[step] == nil {
			steps, byStep[step] = append(steps, step), &totals{}
		}
		byStep[step].add(t)
	})
	series := []wire.Step{}
	for _, step := range steps {
		t := byStep[step]
		series = append(series, wire.Step{
			AtMS: step.start, Grants: t.Waits.count(), Throttled: t.Throttled, HeldMS: t.HeldMS,
			PeakHeld: t.PeakHeld, PeakWaiting: t.PeakWaiting, Cap: t.Cap, Limit: t.Limit, WaitP95MS: t.Waits.quantile(0.95),
		})
	}
	return series, err
}

// descend calls use, oldest first, for each of the window's shortest periods in which the pool was
// used. It looks at a day's hours only if that day is stored, and so on down.
func (w Window) descend(read Reader, use func(period, totals)) error {
	candidates := slices.Collect(periodsBetween(day, w.From, w.To+1))
	for i := 0; lengths[i] > w.shortestPeriod(); i++ {
		var shorter []period
		err := load(read, candidates, totalsField, func(p period, _ totals) {
			shorter = slices.AppendSeq(shorter, periodsBetween(lengths[i+1], max(p.start, w.From), min(p.end(), w.To+1)))
		})
		if err != nil {
			return err
		}
		candidates = shorter
	}
	return load(read, candidates, totalsField, use)
}

func usersOf(w Window, read Reader) ([]wire.UserUsage, error) {
	sums := shares{}
	err := load(read, w.fewestPeriods(), usersField, func(_ period, users shares) {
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
	err = load(read, days, totalsField, func(_ period, t totals) { weight += 1 + t.HeldMS })
	return weight, err
}
