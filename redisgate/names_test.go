package redisgate_test

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"capsvc/internal/redistest"
	"capsvc/redisgate"
	"capsvc/wire"
)

func TestAnAliasMeansItsPoolInEveryCall(t *testing.T) {
	eachSetup(t, func(c *redisgate.Config) { c.Aliases = map[string]string{" P ": "Real"} }, func(t *testing.T, a, b gate) {
		if _, err := a.Acquire(t.Context(), wire.Ticket{Pool: "real", ID: "a"}, redisgate.AnyTicket); err != nil {
			t.Fatal(err)
		}
		b.want(b.Acquire, "b", "", wire.Waiting)
		b.set(wire.Settings{Cap: wire.To(2), Per: wire.To(wire.PerRequest)})
		if p := a.pool(); p.Name != "real" || p.Held != 2 || p.Unconfigured || !slices.Equal(p.Aliases, []string{"p"}) {
			t.Errorf("pool = %+v", p)
		}
		if d := a.Directory(); d.CapOf("P") != 2 || d.Per.Pools["p"] != wire.PerRequest || d.Doubt("p") != "" || !slices.Equal(d.Configured, []string{"real"}) {
			t.Errorf("directory = %+v", d)
		}
		b.want(b.release, "a", "", wire.Released)
		if n, user, _ := a.Evict(t.Context(), wire.Eviction{Pool: "p", ID: "b"}); n != 1 || user != redisgate.Anonymous || a.usage("p").Name != "real" {
			t.Errorf("evicted %d of %q", n, user)
		}
	})
}

func TestAnAliasThatIsAmbiguousIsRefused(t *testing.T) {
	for fix, aliases := range map[string]map[string]string{
		"mean itself": {"a": "A"}, "write a=c": {"a": "b", "b": "c"}, `give them for "b"`: {"capped": "b"}, `"/"`: {"a/m": "b"},
	} {
		cfg := redisgate.DefaultConfig()
		cfg.Aliases, cfg.Pools = aliases, map[string]wire.Settings{"capped": {Cap: wire.To(1)}}
		if _, err := redisgate.Open(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), fix) {
			t.Errorf("%v gives %v", aliases, err)
		}
	}
}

func TestAPoolSaysWhetherItIsConfiguredAndWhatItWouldGoBackTo(t *testing.T) {
	eachSetup(t, nil, func(t *testing.T, a, b gate) {
		a.want(a.Acquire, "a", "", wire.Held)
		if p := b.pool(); !p.Unconfigured || *p.Flags.UserCap.Value != 2 || b.Directory().Doubt("p") != "" {
			t.Errorf("pool = %+v", p)
		}
		a.set(wire.Settings{Cap: wire.To(9), Per: wire.To(wire.PerRequest), Order: wire.To(wire.FIFO), UserCap: wire.To(5)})
		p := b.pool()
		if f := p.Flags; p.Unconfigured || *f.Cap.Value != 1 || *f.Per.Value != wire.PerSubagent || *f.Order.Value != wire.Fair || f.UserCap.Given {
			t.Errorf("pool = %+v", p)
		}
		if doubt := b.Directory().Doubt("q"); !strings.Contains(doubt, `nearest configured pool is "p"`) {
			t.Errorf("doubt = %q", doubt)
		}
	})
}

func TestARemovedPoolGoesFromEveryReplicaWithItsSettings(t *testing.T) {
	refusedAs := func(err error) string {
		if refusal, ok := errors.AsType[*wire.Error](err); ok {
			return refusal.Code
		}
		return ""
	}
	eachSetup(t, nil, func(t *testing.T, a, b gate) {
		a.set(wire.Settings{Cap: wire.To(7), Order: wire.To(wire.Fair)})
		a.want(a.Acquire, "a", "", wire.Held)
		if err := b.Remove(t.Context(), "p"); refusedAs(err) != wire.Conflict || a.pool().Cap != 7 {
			t.Errorf("with a ticket: %v", err)
		}
		a.want(a.release, "a", "", wire.Released)
		if err := b.Remove(t.Context(), " P"); err != nil {
			t.Fatal(err)
		}
		for _, g := range []gate{b, a, b} {
			if slots, err := g.Slots(t.Context(), "", 0); err != nil || len(slots.Pools) != 0 {
				t.Errorf("still listed: %+v, %v", slots, err)
			}
		}
		redistest.Until(t, "it is unknown", func() bool { return refusedAs(a.Remove(t.Context(), "p")) == wire.NotFound })
		a.want(a.Acquire, "b", "", wire.Held)
		if p := b.pool(); p.Cap != 1 || p.Order != wire.FIFO || !p.Unconfigured || b.usage("p").Grants != 2 {
			t.Errorf("made anew: %+v", p)
		}
	})
}

func TestARemovedPoolStaysGoneAfterARestart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.json")
	withFile := func(c *redisgate.Config) { c.StateFile = path }
	g := open(t, redisgate.Embedded, withFile)
	g.set(wire.Settings{Cap: wire.To(7)})
	if err := errors.Join(g.Remove(t.Context(), "p"), g.Close()); err != nil {
		t.Fatal(err)
	}
	if slots, err := open(t, redisgate.Embedded, withFile).Slots(t.Context(), "", 0); err != nil || len(slots.Pools) != 0 {
		t.Errorf("still listed: %+v, %v", slots, err)
	}
}
