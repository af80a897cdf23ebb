package setup

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"capsvc/wire"
)

type providerRow struct{ provider, pool, cap string }

// providersIn lists those that the configs name, and those that the user has logged in to.
func (p place) providersIn(configs []*config) []string {
	named := p.loggedIn()
	var enabled, disabled []string
	for _, c := range configs {
		for _, item := range slices.Concat(c.items(c.setting("provider")), c.items(c.setting("providers"))) {
			named = append(named, item.name)
		}
		models := []*hujson.Value{c.setting("model"), c.setting("small_model")}
		for _, key := range []string{"agent", "agents", "command", "commands"} {
			for _, item := range c.items(c.setting(key)) {
				models = append(models, c.member(item.value, "model"))
			}
		}
		for _, model := range models {
			if provider, _, found := strings.Cut(c.expanded(model), "/"); found {
				named = append(named, provider)
			}
		}
		// A later list replaces an earlier one. A missing one is an error, and replaces nothing.
		_ = c.decode(c.source(c.setting("enabled_providers")), &enabled)
		_ = c.decode(c.source(c.setting("disabled_providers")), &disabled)
	}
	if enabled != nil {
		named = enabled
	}
	named = slices.DeleteFunc(named, func(name string) bool { return slices.Contains(disabled, name) })
	slices.Sort(named)
	return slices.Compact(named)
}

// loggedIn takes only the providers' names from the file of 1.19's logins.
func (p place) loggedIn() []string {
	text, _ := os.ReadFile(filepath.Join(cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(p.home, ".local", "share")), "opencode", "auth.json"))
	var logins map[string]struct{}
	_ = json.Unmarshal(text, &logins)
	return slices.Collect(maps.Keys(logins))
}

// listPools adds the pool and cap that each provider falls under.
func (f *findings) listPools(providers []string, o options, me wire.Me, slots wire.Slots) {
	if len(providers) == 0 {
		f.say(notable, "No config names a provider. Each one that you use gets the pool with its id for a name.")
	}
	for _, provider := range providers {
		name := o.poolOf(provider)
		if name == "" {
			f.providers = append(f.providers, providerRow{provider, "none", "not capped, by the pools option"})
			continue
		}
		pool := me.PoolFor(name)
		limit := fmt.Sprintf("%d, per %s", me.CapOf(name), cmp.Or(me.Per.Pools[pool], me.Per.Default, "subagent"))
		if me.CapOf(name) == 0 {
			limit = "not told by a service of this version"
		}
		f.providers = append(f.providers, providerRow{provider, pool, limit})
		if doubt := me.Doubt(name); doubt != "" {
			f.say(notable, "Provider %s: %s.", provider, doubt)
		}
		if slices.ContainsFunc(slots.Pools, func(p wire.Pool) bool { return p.Name == pool && p.Paused }) {
			f.say(notable, "The pool %s is paused, so its work waits until capsvc resume.", pool)
		}
	}
}
