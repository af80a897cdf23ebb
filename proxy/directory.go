package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"capsvc/client"
	"capsvc/wire"
)

// directoryLasts keeps requests that name only other pools from each asking for the aliases.
const directoryLasts = 10 * time.Second

// ErrNoTokens means that the service would take any key for a valid one.
var ErrNoTokens = errors.New("--team needs a service that has tokens: start that with --tokens-file")

// A directory is what the service last said of its pools.
type directory struct {
	latest atomic.Pointer[wire.Directory]

	asking  sync.Mutex
	askedAt time.Time
}

func (d *directory) get() wire.Directory {
	if latest := d.latest.Load(); latest != nil {
		return *latest
	}
	return wire.Directory{}
}

// Check asks the service whether this proxy can work, and gives notice of a pool that looks like
// a mistake. An error that is neither ErrNoTokens nor client.Refused is an outage, which may pass.
func (p *Proxy) Check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, awayAfter)
	defer cancel()
	me, err := p.Client.Me(ctx)
	switch {
	case p.Team && me.Auth == wire.NoAuth:
		return ErrNoTokens
	case p.Team && errors.Is(err, client.ErrToken): // It needs no token, and learns from its callers'.
		return nil
	case err == nil:
		p.learn(me.Directory)
	}
	return err
}

func (p *Proxy) learn(pools wire.Directory) {
	if first := p.directory.latest.Swap(&pools) == nil; !first {
		return
	}
	if doubt := pools.Doubt(p.Ticket.Pool); doubt != "" {
		p.Notify(doubt)
	}
	if pool := pools.PoolFor(p.Ticket.Pool); p.Team && cmp.Or(pools.Per.Pools[pool], pools.Per.Default) == wire.PerSubagent {
		p.Notify(fmt.Sprintf("%s is a subagent pool, where by default people do not take turns and each has a cap; for a team, run: capsvc set %[1]s --per request", pool))
	}
}

// lender returns the holder in the proxy's pool that a request names, or else that the proxy runs
// under. Either may call the pool by an alias. A loan that is missed can be a deadlock, so the
// aliases are asked for again before holders are taken to be another pool's.
func (p *Proxy) lender(ctx context.Context, named client.Within) string {
	find := func() string {
		pools := p.directory.get()
		pool := pools.PoolFor(p.Ticket.Pool)
		return cmp.Or(named.Resolved(pools).Lender(pool), p.Within.Resolved(pools).Lender(pool))
	}
	// A team's proxy has just learned them, with the caller's token.
	if id := find(); id != "" || named+p.Within == "" || p.Team {
		return id
	}
	p.directory.asking.Lock()
	defer p.directory.asking.Unlock()
	if time.Since(p.directory.askedAt) > directoryLasts {
		_ = p.Check(context.WithoutCancel(ctx)) // If it fails, so will the wait for a slot, which says why.
		p.directory.askedAt = time.Now()
	}
	return find()
}

// onward adds a request's own slot to the holders that it names, for a proxy further on.
func (p *Proxy) onward(named client.Within, held wire.Ticket) client.Within {
	pools := p.directory.get()
	held.Pool = pools.PoolFor(held.Pool)
	return named.Resolved(pools).With(held)
}
