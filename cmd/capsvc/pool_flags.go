package main

import (
	"errors"
	"strconv"
	"strings"

	"capsvc/wire"
)

// listItems splits a flag's value at commas and line breaks, and drops the blank items.
func listItems(list string) (items []string) {
	for item := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || r == '\n' }) {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// poolCaps is the value of the service's --pool: POOL=N or POOL/MODEL=N.
type poolCaps struct {
	pools map[string]wire.Settings
	// spellings has each name as it was first typed. Typed the same again, the later cap wins.
	spellings map[string]string
	// conflict is a name that was typed in two ways, with two caps.
	conflict string
}

func newPoolCaps(pools map[string]wire.Settings) *poolCaps {
	return &poolCaps{pools: pools, spellings: map[string]string{}}
}

func (*poolCaps) Type() string   { return "NAME=N" }
func (*poolCaps) String() string { return "" }

func (caps *poolCaps) Set(list string) error {
	for _, item := range listItems(list) {
		name, number, _ := strings.Cut(item, "=")
		limit, err := strconv.Atoi(strings.TrimSpace(number))
		if err != nil {
			return err
		}
		pool, model, forModel := strings.Cut(name, "/")
		pool, model = wire.FoldName(pool), wire.FoldName(model)
		settings := caps.pools[pool]
		earlier := settings.Cap.Value
		if forModel {
			if earlier = nil; settings.Models.Value != nil {
				earlier = (*settings.Models.Value)[model]
			}
			settings = withModelCap(settings, model, &limit)
		} else {
			settings.Cap = wire.To(limit)
		}
		if earlier != nil && *earlier != limit && caps.spellings[pool+"/"+model] != name {
			caps.conflict = name
		}
		caps.pools[pool], caps.spellings[pool+"/"+model] = settings, name
	}
	return nil
}

// A settingFlag is the value of one of the service's flags that take VALUE for every
// pool, or POOL=VALUE for one.
type settingFlag struct {
	poolSetting
	defaults *wire.Settings
	pools    map[string]wire.Settings
}

func (f settingFlag) Type() string { return f.takes + ", or POOL= and one of those" }
func (settingFlag) String() string { return "" }

func (f settingFlag) Set(list string) error {
	for _, item := range listItems(list) {
		at := strings.LastIndex(item, "=")
		if strings.EqualFold(strings.TrimSpace(item[at+1:]), toDefault) {
			return errors.New("a flag has nothing to go back to")
		}
		if at < 0 {
			if err := f.read(f.defaults, item); err != nil {
				return err
			}
			continue
		}
		pool := wire.FoldName(item[:at])
		settings := f.pools[pool]
		if err := f.read(&settings, item[at+1:]); err != nil {
			return err
		}
		f.pools[pool] = settings
	}
	return nil
}

// aliasFlag is the value of the service's --alias.
type aliasFlag map[string]string

func (aliasFlag) Type() string   { return "NAME=POOL, with one pool for each name" }
func (aliasFlag) String() string { return "" }

func (aliases aliasFlag) Set(list string) error {
	for _, item := range listItems(list) {
		alias, pool, _ := strings.Cut(item, "=")
		alias, pool = wire.FoldName(alias), wire.FoldName(pool)
		if earlier, given := aliases[alias]; pool == "" || given && earlier != pool {
			return errors.New("it does not give one pool")
		}
		aliases[alias] = pool
	}
	return nil
}
