package main

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"capsvc/client"
	"capsvc/setup"
)

// A remote is the part of a command line that all callers of the service share.
type remote struct {
	*pflag.FlagSet
	*client.Client // set by parse

	url, token, pool string
}

func newRemote(name, usage string) *remote {
	r := &remote{FlagSet: newFlags(name, usage)}
	r.StringVar(&r.url, "url", "http://127.0.0.1:7420", "the service's `URL`")
	r.StringVar(&r.token, "token", "", "its `TOKEN`; the variable keeps it out of ps (default the one that capsvc setup saved for that URL)")
	r.StringVar(&r.pool, "pool", "", "the pool's `NAME`")
	fromEnvironment(r.FlagSet, "url", "token")
	return r
}

func (r *remote) parse(args []string) (err error) {
	if err := parse(r.FlagSet, args); err != nil {
		return err
	}
	r.pool = strings.TrimSpace(r.pool)
	r.token = cmp.Or(strings.TrimSpace(r.token), setup.SavedToken(r.url))
	r.Client, err = client.New(r.url, r.token)
	return err
}

// takePool reads the first argument as the pool, unless --pool names one, and returns the others.
func (r *remote) takePool() []string {
	args := r.Args()
	if r.pool != "" || len(args) == 0 {
		return args
	}
	r.pool = strings.TrimSpace(args[0])
	return args[1:]
}

// parseOnePool is parse for a command whose only argument is a pool.
func (r *remote) parseOnePool(args []string) error {
	if err := r.parse(args); err != nil {
		return err
	}
	if extra := r.takePool(); len(extra) > 0 {
		return usagef("unexpected argument %q", extra[0])
	}
	return nil
}

// oneCall bounds a request that does not park.
func oneCall() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), 15*time.Second)
}
