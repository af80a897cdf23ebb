package redisgate

import (
	"maps"
	"slices"

	"capsvc/wire"
)

// This file says what a pool's name means: which are aliases, and which pools somebody has configured.

// cleanAliases cleans the aliases that the flags give. A pool that has one counts as named by them.
func (c *Config) cleanAliases(v *validator) {
	aliases := map[string]string{}
	for alias, pool := range c.Aliases {
		aliases[v.pool("an alias in --alias", alias)] = v.pool("a pool's name in --alias", pool)
	}
	for alias, pool := range aliases {
		switch further := aliases[pool]; {
		case further == alias || pool == alias:
			v.fail("--alias makes %q mean itself; give the other name first, as in zai-coding=zai", alias)
		case further != "":
			v.fail("--alias makes %q mean %q, which is an alias too; write %s=%s", alias, pool, alias, further)
		case c.Pools[alias] != wire.Settings{}:
			v.fail("the flags have settings for %q, which --alias makes mean %q; give them for %[2]q", alias, pool)
		}
		if !c.names(pool) {
			c.Pools[pool] = wire.Settings{}
		}
	}
	c.Aliases = aliases
}

// poolFor cleans a name, and returns the pool that it means.
func (c *Config) poolFor(v *validator, name string) string {
	name = v.pool("pool", name)
	if pool, isAlias := c.Aliases[name]; isAlias {
		return pool
	}
	return name
}

// names says whether a flag names the pool.
func (c *Config) names(pool string) bool {
	_, named := c.Pools[pool]
	return named
}

// addNames puts on a listed pool what is known of its name.
func (c *Config) addNames(p *wire.Pool) {
	for _, alias := range slices.Sorted(maps.Keys(c.Aliases)) {
		if c.Aliases[alias] == p.Name {
			p.Aliases = append(p.Aliases, alias)
		}
	}
	stored := p.Paused || slices.Contains(slices.Collect(maps.Values(p.Source)), wire.FromStore) ||
		slices.ContainsFunc(p.Models, func(m wire.Model) bool { return m.Source == wire.FromStore })
	p.Unconfigured = !stored && !c.names(p.Name)
}

// Directory says what each name means as a pool, as this Gate last saw it. It does not ask Redis.
func (g *Gate) Directory() wire.Directory {
	d := wire.Directory{
		Per:     wire.ByPool[string]{Default: *g.cfg.Defaults.Per.Value, Pools: map[string]string{}},
		Caps:    wire.ByPool[int]{Default: *g.cfg.Defaults.Cap.Value, Pools: map[string]int{}},
		Aliases: g.cfg.Aliases, Configured: []string{},
	}
	roster := g.roster()
	for alias, pool := range g.cfg.Aliases {
		roster[alias] = roster[pool]
	}
	for name, pool := range roster {
		if pool.per != d.Per.Default {
			d.Per.Pools[name] = pool.per
		}
		if pool.cap != d.Caps.Default {
			d.Caps.Pools[name] = pool.cap
		}
		if (pool.stored || g.cfg.names(name)) && g.cfg.Aliases[name] == "" {
			d.Configured = append(d.Configured, name)
		}
	}
	slices.Sort(d.Configured)
	return d
}
