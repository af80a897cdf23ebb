package redisgate

import (
	"encoding/json"
	"fmt"
	"strings"

	"capsvc/wire"
)

// settings cleans a pool's settings. field gives a setting's name as the user wrote it.
func (v *validator) settings(s wire.Settings, field func(setting string) string) wire.Settings {
	s.Cap = s.Cap.Map(func(limit int) int { return v.count(field("cap"), limit) })
	s.Models = s.Models.Map(func(caps wire.ModelCaps) wire.ModelCaps { return v.modelCaps(field("models"), caps) })
	s.Order = s.Order.Map(func(order string) string { return v.oneOf(field("order"), order, wire.FIFO, wire.Fair) })
	s.Per = s.Per.Map(func(per string) string { return v.oneOf(field("per"), per, wire.PerSubagent, wire.PerRequest) })
	s.UserCap = s.UserCap.Map(func(limit int) int { return v.count(field("user_cap"), limit) })
	s.Rate = s.Rate.Map(func(typed wire.Rate) wire.Rate {
		rate, err := typed.Clean()
		if err != nil {
			v.fail("%s %v", field("rate"), err)
		}
		return rate
	})
	return s
}

func (v *validator) modelCaps(field string, caps wire.ModelCaps) wire.ModelCaps {
	cleaned := wire.ModelCaps{}
	for name, limit := range caps {
		name = v.name("a model's name in "+field, wire.FoldName(name), maxText)
		if _, twice := cleaned[name]; twice {
			v.fail("%s names %q twice; keep one", field, name)
		}
		if cleaned[name] = limit; limit != nil {
			v.count(fmt.Sprintf("the cap of model %q", name), *limit)
		}
	}
	return cleaned
}

// cleanSettings cleans the settings that the flags give.
func (c *Config) cleanSettings(v *validator) {
	flagOf := func(setting string) string { return "--" + strings.ReplaceAll(setting, "_", "-") }
	c.Defaults = v.settings(c.Defaults, flagOf)
	pools := make(map[string]wire.Settings, len(c.Pools))
	for name, settings := range c.Pools {
		name = v.pool("a pool's name in the flags", name)
		if _, twice := pools[name]; twice {
			v.fail("the flags spell the pool %q in two ways; keep one", name)
		}
		pools[name] = v.settings(settings, func(setting string) string {
			if setting == "cap" || setting == "models" {
				setting = "pool"
			}
			return fmt.Sprintf("%s for %q", flagOf(setting), name)
		})
	}
	c.Pools = pools
}

// storedSettings are a pool's stored settings as the script gives them, with the stamp of their last change.
type storedSettings struct{ stamp, json string }

func (s storedSettings) any() bool { return s.json != "" && s.json != "{}" }

func setCall(changes wire.Settings) *call {
	return &call{op: "set", args: []any{encodeChanges(changes)}}
}

// encodeChanges gives the script "default" in place of null, which Redis and miniredis decode differently.
func encodeChanges(changes wire.Settings) string {
	encoded, _ := json.Marshal(changes) // strings, numbers and booleans cannot fail
	var fields map[string]any
	_ = json.Unmarshal(encoded, &fields)
	replaceNulls(fields)
	encoded, _ = json.Marshal(fields)
	return string(encoded)
}

func replaceNulls(fields map[string]any) {
	for name, value := range fields {
		switch value := value.(type) {
		case nil:
			fields[name] = "default"
		case map[string]any:
			replaceNulls(value)
		}
	}
}
