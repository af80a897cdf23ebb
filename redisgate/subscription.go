package redisgate

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const subscriptionSilence = 3 * time.Second

// staySubscribed passes the changes that replicas publish to their pools, until Close.
func (g *Gate) staySubscribed() {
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
		switch received := received.(type) {
		case *redis.Message:
			g.deliver(received.Payload)
		case *redis.Subscription: // Redis may have restarted, and idle pools would not look for a while
			g.sendToAll(func(p *pool) { p.sweepDue = true })
		}
	}
}

// deliver reads a message: a row with the pool's name and version, then the events. One
// from another release of capsvc may not be understood, and then counts as missed.
func (g *Gate) deliver(message string) {
	first, rest, _ := strings.Cut(message, "\n")
	header := newRow(first)
	name, v := header.text(), header.version()
	if events, err := parseEvents(rest); err == nil && header.end() == nil {
		_ = g.send(name, pastLimit, func(p *pool) { p.followMessage(v, events) })
	}
}
