package usage

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"capsvc/wire"
)

// A store is one pool's stored fields.
type store map[string]string

func (s store) read(fields []string) (values []string, _ error) {
	for _, field := range fields {
		values = append(values, s[field])
	}
	return values, nil
}

func (s store) add(fill func(Sheet)) {
	sheet := Sheet{}
	fill(sheet)
	sums, _ := sheet.Sums(s.read)
	maps.Copy(s, sums)
}

func (s store) summary(now int64, since time.Duration) wire.PoolUsage {
	if u, _ := Summarize(NewWindow(now, since), s.read); u != nil {
		return *u
	}
	return wire.PoolUsage{}
}

var noon = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC).UnixMilli()

func TestAnyWindowAgreesWithCountingEachTicket(t *testing.T) {
	type ticket struct {
		user                 string
		waited, granted, end int64
	}
	random, s, now := rand.New(rand.NewPCG(1, 2)), store{}, noon
	var tickets []ticket
	for len(tickets) < 3000 { // about 40 days, so that every place is used again
		now += random.Int64N([]int64{minute, 10 * minute, 100 * minute}[random.IntN(3)])
		next := ticket{fmt.Sprint("u", random.IntN(5)), random.Int64N(1 << random.IntN(20)), now, now + random.Int64N(3*minute)}
		tickets, now = append(tickets, next), next.end
		s.add(func(sheet Sheet) {
			sheet.Grant(next.granted, next.user, next.waited)
			sheet.Hold(next.user, next.granted, next.end)
		})
		if len(tickets)%20 != 0 {
			continue
		}
		since := min(Longest, time.Duration(1+random.Int64N(1<<(4+random.IntN(13))))*time.Minute)
		from, got := NewWindow(now, since).From, s.summary(now, since)
		want, waits := map[string]wire.UserUsage{}, []int64{}
		for _, c := range tickets {
			if c.end > from || c.granted >= from {
				u := want[c.user]
				if u.User, u.HeldMS = c.user, u.HeldMS+c.end-max(c.granted, from); c.granted >= from {
					u.Grants, u.WaitedMS, waits = u.Grants+1, u.WaitedMS+c.waited, append(waits, c.waited)
				}
				want[c.user] = u
			}
		}
		users, left := map[string]wire.UserUsage{}, [2]int64{got.HeldMS, got.HeldMS}
		for _, u := range got.Users {
			users[u.User], left[0] = u, left[0]-u.HeldMS
		}
		for _, step := range got.Series {
			left[1] -= step.HeldMS
		}
		if diff := cmp.Diff(want, users); diff != "" || got.Grants != int64(len(waits)) || left != [2]int64{} || len(got.Series) > 301 {
			t.Fatalf("since %s: %d grants of %d, %v ms unaccounted for, %d steps\n%s", since, got.Grants, len(waits), left, len(got.Series), diff)
		}
		if slices.Sort(waits); len(waits) > 0 {
			if exact := waits[(len(waits)*95+99)/100-1]; max(got.WaitP95MS-exact, exact-got.WaitP95MS) > 1+exact/20 {
				t.Fatalf("since %s: p95 is %d ms, and is given as %d", since, exact, got.WaitP95MS)
			}
		}
	}
	if most := 2 * (1500 + 300 + 744 + 32); len(s) > most {
		t.Errorf("%d fields are stored, more than %d", len(s), most)
	}
}

func TestAStepHasItsPeaksItsHighestCapAndItsLowestLimit(t *testing.T) {
	s := store{}
	for i, sample := range []Sample{{Held: 1, Waiting: 40, Cap: 4}, {Held: 3, Cap: 8, Limit: 3, Throttled: 2}, {Cap: 4, Limit: 5, Throttled: 1}, {Cap: 4}} {
		s.add(func(sheet Sheet) { sheet.Sample(noon+int64(i)*minute, sample) })
	}
	want := []wire.Step{{AtMS: noon, Throttled: 3, PeakHeld: 3, PeakWaiting: 40, Cap: 8, Limit: 3}}
	if diff := cmp.Diff(want, s.summary(noon+hour, 24*time.Hour).Series); diff != "" {
		t.Error(diff)
	}
}

func TestUsersPastTheLimitStillCount(t *testing.T) {
	s := store{}
	for half := range 2 {
		s.add(func(sheet Sheet) {
			for i := range 3000 {
				sheet.Hold(fmt.Sprint(half, "-", i), noon, noon+1)
			}
		})
	}
	u := s.summary(noon+1, time.Hour)
	if named := int64(len(u.Users) - 1); named > maxUsers || u.Users[0] != (wire.UserUsage{User: Others, HeldMS: 6000 - named}) {
		t.Errorf("%d users, the first of them %+v", len(u.Users), u.Users[0])
	}
}

func TestAStoredPeriodOpensWhole(t *testing.T) {
	s, today := store{}, periodAt(day, noon)
	for field, value := range map[string]string{
		totalsField.of(today): `{"throttled":2,"held_ms":900,"waits":{"0":1,"80":18,"9":1}}`,
		usersField.of(today):  `{"u":[20,900,18415]}`,
	} {
		s[field] = string(compressor.EncodeAll(fmt.Appendf(nil, `{"start":%d,"value":%s}`, today.start, value), nil))
	}
	want := wire.PoolUsage{
		Grants: 20, Throttled: 2, HeldMS: 900, WaitP50MS: 1023, WaitP95MS: 1023,
		Users: []wire.UserUsage{{User: "u", Grants: 20, HeldMS: 900, WaitedMS: 18415}}, Series: []wire.Step{},
	}
	if diff := cmp.Diff(want, s.summary(noon, Longest)); diff != "" {
		t.Error(diff)
	}
}

func TestADamagedPeriodIsStartedAfresh(t *testing.T) {
	s := store{totalsField.of(periodAt(day, noon)): "not what was written"}
	s.add(func(sheet Sheet) { sheet.Grant(noon, "u", 0) })
	if u := s.summary(noon, time.Hour); u.Grants != 1 {
		t.Errorf("%+v", u)
	}
}

func TestSinceIsReadAsPeopleTypeIt(t *testing.T) {
	for typed, hours := range map[string]float64{
		"": 24, "24h": 24, " 7D ": 168, "90m": 1.5, "1h 30m": 1.5, "2 weeks": 336, "1 day": 24, "30 mins": 0.5, "0.5d": 12, "30d": 720,
	} {
		if got, err := ParseSince(typed); err != nil || got.Hours() != hours {
			t.Errorf("%q is %s, %v", typed, got, err)
		}
	}
	for typed, fix := range map[string]string{
		"7": "unit", "0d": "unit", "-1h": "unit", "yesterday": "7d", "31d": "30d or less", "99999999999999999999w": "30d or less",
	} {
		if _, err := ParseSince(typed); err == nil || !strings.Contains(err.Error(), fix) {
			t.Errorf("%q gives %v", typed, err)
		}
	}
}
