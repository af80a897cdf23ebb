package wire

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Me tells a caller who the service takes it for, and what its pools are.
type Me struct {
	User  string `json:"user"`
	Admin bool   `json:"admin"`
	// Auth is NoAuth or "token".
	Auth    string `json:"auth"`
	Version string `json:"version"`
	// Plugin is a path to the plugin's package that changes when the plugin does.
	Plugin string `json:"plugin"`
	Directory
}

// NoAuth is the Auth of a service that has no tokens.
const NoAuth = "none"

// A Directory says what a name means as a pool.
type Directory struct {
	// Per is what a slot is held for.
	Per  ByPool[string] `json:"per"`
	Caps ByPool[int]    `json:"caps"`
	// Aliases gives the pool that each alias means.
	Aliases map[string]string `json:"aliases"`
	// Configured are the pools that a flag names or that have a stored setting, by name.
	Configured []string `json:"configured"`
}

// ByPool is a setting's value in the pools and aliases that it names, and in all others.
type ByPool[T comparable] struct {
	Default T            `json:"default"`
	Pools   map[string]T `json:"pools"`
}

// PoolFor returns the pool that a name means.
func (d Directory) PoolFor(name string) string {
	name = FoldName(name)
	return cmp.Or(d.Aliases[name], name)
}

// CapOf returns the cap of the pool that a name means.
func (d Directory) CapOf(name string) int {
	return cmp.Or(d.Caps.Pools[d.PoolFor(name)], d.Caps.Default)
}

// Doubt says why a name may be a mistake: other pools are configured, and it is not. Otherwise it is empty.
func (d Directory) Doubt(name string) string {
	if name = d.PoolFor(name); len(d.Configured) == 0 || slices.Contains(d.Configured, name) {
		return ""
	}
	// "zai-coding-plan" is nearer to "zai" than to "anthropic", though it takes more edits.
	distance := func(other string) int {
		if strings.Contains(name, other) || strings.Contains(other, name) {
			return 0
		}
		return levenshtein.ComputeDistance(name, other)
	}
	nearest := slices.MinFunc(d.Configured, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
	return fmt.Sprintf("nobody has configured the pool %q, which has slots of its own; the nearest configured pool is %q", name, nearest)
}
