package redisgate

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// This file keeps parked calls up with what other replicas do. A message is only a hint
// to look again, and when one is missing, every parked call of that pool looks again.

const subscriptionSilence = 3 * time.Second

func (g *Gate) listen() {
	for {
		g.subscribe()
		select {
		case <-g.ctx.Done():
			return
		case <-time.After(busySweep):
		}
	}
}

// subscribe passes messages on until its connection fails or a ping goes unanswered.
// PubSub.Channel only sends pings, and would stay with a host that lost power for minutes.
func (g *Gate) subscribe() {
	subscription := g.redis.Subscribe(g.ctx, g.channel())
	defer subscription.Close()
	defer context.AfterFunc(g.ctx, func() { _ = subscription.Close() })()
	for pinged := false; ; {
		received, err := subscription.ReceiveTimeout(g.ctx, subscriptionSilence)
		if err != nil && (pinged || !os.IsTimeout(err) || subscription.Ping(g.ctx) != nil) {
			return
		}
		pinged = err != nil
		if message, ok := received.(*redis.Message); ok {
			first, events, _ := strings.Cut(message.Payload, "\n")
			header := fields(first)
			name, v := header.text(), header.version()
			_ = g.send(name, func(p *pool) { p.hear(v, events) })
		}
	}
}

// hear takes in a published change, which may be this replica's own.
func (p *pool) hear(v version, events string) {
	switch {
	case v.epoch != p.heard.epoch:
		p.due = true // only a run can tell which epoch is the present one
		return
	case v.rev <= p.heard.rev:
		return
	case v.rev == p.heard.rev+1:
		eachEvent(events, func(e event) { p.recheck(e.id) })
	default:
		p.recheckAll()
	}
	p.advance(v)
	p.activity = busy
}

// follow takes in the version that a run of this replica's left.
func (p *pool) follow(r reply) {
	if r.epoch != p.heard.epoch {
		if p.heard.epoch != "" && r.changed {
			p.gate.cfg.Log.Warn("a pool may have forgotten holders, and waits for them before it grants", "pool", p.name)
		}
		p.recheckAll()
		p.advance(r.version)
		p.overdue = 0
	} else if r.changed && r.rev == p.heard.rev+1 {
		p.advance(r.version)
	}
	p.latest = r.rev
}

// checkNews notices a message that a whole sweep interval has not brought.
func (p *pool) checkNews() {
	if p.heard.rev < p.overdue {
		p.recheckAll()
		p.advance(version{epoch: p.heard.epoch, rev: p.latest})
	}
	p.overdue = p.latest
}

func (p *pool) advance(v version) {
	p.heard = v
	p.gate.changes.Add(1)
}
