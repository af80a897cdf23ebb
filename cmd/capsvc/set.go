package main

import (
	"strings"

	"capsvc/wire"
)

func setCommand(args []string) error {
	r := newRemote("set", "Usage: capsvc set POOL [flags]\n\n"+
		"Changes a pool on every replica at once. The value \"default\" goes back to the service's flag.")
	var names []string
	for _, setting := range poolSettings {
		r.String(setting.flag, "", setting.usage)
		names = append(names, "--"+setting.flag)
	}
	models := r.StringArray("model", nil, "cap a model inside the pool, as `NAME=N`; repeatable")
	reset := r.Bool("reset", false, "send all of these back to the service's flags")
	if err := r.parseOnePool(args); err != nil {
		return err
	}

	var changes, resetAll wire.Settings
	resetAll.Models.Given = true
	for _, setting := range poolSettings {
		_ = setting.read(&resetAll, toDefault)
		if flag := r.Lookup(setting.flag); flag.Changed && setting.read(&changes, flag.Value.String()) != nil {
			return usagef("--%s takes %q or %s, not %q", setting.flag, toDefault, setting.takes, flag.Value)
		}
	}
	for _, model := range *models {
		var limit wire.Setting[int]
		at := strings.LastIndex(model, "=")
		if at < 0 || readSetting(&limit, model[at+1:], readCap) != nil {
			return usagef("--model takes NAME=N or NAME=%s, not %q; N is %s", toDefault, model, takesCap)
		}
		changes = withModelCap(changes, model[:at], limit.Value)
	}
	if *reset == (changes != wire.Settings{}) {
		return usagef("give any of %s and --model, or else --reset", strings.Join(names, ", "))
	}
	if *reset {
		changes = resetAll
	}
	return r.change(changes)
}
