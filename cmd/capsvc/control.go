package main

import (
	"fmt"
	"os"

	"capsvc/report"
	"capsvc/wire"
)

var errNoPool = usagef("name a pool; capsvc status lists them")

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
	return r.change(wire.Settings{Paused: wire.To(paused)})
}

// change stores settings, and prints the pool as it then stands.
func (r *remote) change(changes wire.Settings) error {
	if r.pool == "" {
		return errNoPool
	}
	ctx, cancel := oneCall()
	defer cancel()
	before, err := r.Me(ctx) // afterwards the pool counts as configured, even if its name is a slip
	if err != nil {
		return err
	}
	pool, err := r.Patch(ctx, r.pool, changes)
	if err != nil {
		return err
	}
	if doubt := before.Doubt(r.pool); doubt != "" {
		fmt.Fprintf(os.Stderr, "capsvc: until now %s. If the name is a slip, undo this with capsvc remove\n", doubt)
	}
	return report.Write(os.Stdout, wire.Slots{Pools: []wire.Pool{pool}})
}

func removeCommand(args []string) error {
	r := newRemote("remove", "Usage: capsvc remove POOL\n\nForgets a pool that has no ticket, with its stored settings. Its usage stays.")
	if err := r.parseOnePool(args); err != nil {
		return err
	}
	if r.pool == "" {
		return errNoPool
	}
	ctx, cancel := oneCall()
	defer cancel()
	if err := r.Remove(ctx, r.pool); err != nil {
		return err
	}
	fmt.Println("removed", wire.Printable(r.pool))
	return nil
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
