package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"capsvc/wire"
)

// toDefault is the value that sends a setting back to the service's flag.
const toDefault = "default"

func isDefault(value string) bool { return strings.EqualFold(strings.TrimSpace(value), toDefault) }

func setCommand(args []string) error {
	r := newRemote("set", "Usage: capsvc set POOL [--cap N] [--model NAME=N] [--order fifo|fair]\n\n"+
		"Changes a pool on every replica at once. The value \"default\" goes back to the service's flag.")
	limit := r.String("cap", "", "let the pool hold `N` slots")
	models := r.StringArray("model", nil, "cap a model inside the pool, as `NAME=N`; repeatable")
	order := r.String("order", "", "serve waiters in this `ORDER`: fifo or fair")
	reset := r.Bool("reset", false, "send the cap, the models and the order back to their flags")
	if err := r.parseOnePool(args); err != nil {
		return err
	}
	if *reset == (r.Changed("cap") || r.Changed("model") || r.Changed("order")) {
		return usagef("give any of --cap, --model and --order, or else --reset")
	}

	var patch wire.Patch
	var err error
	patch.Cap.Given = *reset || r.Changed("cap")
	patch.Order.Given = *reset || r.Changed("order")
	patch.Models.Given = *reset
	if r.Changed("cap") {
		if patch.Cap.Value, err = capOrDefault("--cap", *limit); err != nil {
			return err
		}
	}
	if r.Changed("order") && !isDefault(*order) {
		patch.Order.Value = order
	}
	caps := map[string]*int{}
	for _, model := range *models {
		at := strings.LastIndex(model, "=")
		if at < 0 {
			return usagef("--model takes NAME=N or NAME=%s, not %q", toDefault, model)
		}
		if caps[model[:at]], err = capOrDefault("--model", model[at+1:]); err != nil {
			return err
		}
		patch.Models = wire.To(caps)
	}
	return r.change(patch)
}

func capOrDefault(flag, value string) (*int, error) {
	if isDefault(value) {
		return nil, nil
	}
	n, err := strconv.Atoi(strings.TrimSpace(value))
	if err != nil || n < 1 {
		return nil, usagef("%s takes a whole number from 1 up or %q, not %q; to grant nothing, use capsvc pause", flag, toDefault, value)
	}
	return &n, nil
}

func pauseCommand(args []string) error {
	return setPaused(newRemote("pause", "Usage: capsvc pause POOL\n\nGrants no more slots in a pool. Its holders carry on."), args, true)
}

func resumeCommand(args []string) error {
	return setPaused(newRemote("resume", "Usage: capsvc resume POOL\n\nLets a paused pool grant again."), args, false)
}

func setPaused(r *remote, args []string, paused bool) error {
	if err := r.parseOnePool(args); err != nil {
		return err
	}
	return r.change(wire.Patch{Paused: wire.To(paused)})
}

// change applies a patch, and prints the pool as it then stands.
func (r *remote) change(patch wire.Patch) error {
	if r.pool == "" {
		return usagef("name a pool; capsvc status lists them")
	}
	ctx, cancel := oneCall()
	defer cancel()
	pool, err := r.Patch(ctx, r.pool, patch)
	if err != nil {
		return err
	}
	return wire.Slots{Pools: []wire.Pool{pool}}.WriteText(os.Stdout)
}

func evictCommand(args []string) error {
	r := newRemote("evict", "Usage: capsvc evict POOL ID\n       capsvc evict POOL --user NAME\n\nEnds a ticket, or all of one user's, held or waiting. Their work is stopped.")
	var eviction wire.Eviction
	r.StringVar(&eviction.ID, "id", "", "the ticket's `ID`, as capsvc status shows it")
	r.StringVar(&eviction.User, "user", "", "every ticket of the user `NAME`")
	if err := r.parse(args); err != nil {
		return err
	}
	rest := r.takePool()
	if eviction.ID == "" && len(rest) > 0 {
		eviction.ID, rest = rest[0], rest[1:]
	}
	if r.pool == "" || len(rest) > 0 || (eviction.ID == "") == (eviction.User == "") {
		return usagef("give a pool, then one ticket's id or --user NAME; capsvc status lists them")
	}
	eviction.Pool = r.pool

	ctx, cancel := oneCall()
	defer cancel()
	n, err := r.Evict(ctx, eviction)
	if err != nil {
		return err
	}
	if n == 0 {
		return fmt.Errorf("pool %q has no such ticket; capsvc status lists those it has", r.pool)
	}
	fmt.Printf("evicted %d from %s\n", n, wire.Printable(r.pool))
	return nil
}
