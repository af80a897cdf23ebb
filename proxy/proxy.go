// Package proxy passes an agent's requests on to one provider, and holds a slot for each model
// request. It is a client of the service, which still sees no prompt and no key.
//
// A request goes through these steps, and any of them may answer it with a problem instead:
//
//	screen.go    may it be passed on at all?
//	team.go      whose token does it carry? (only for a team)
//	routes.go    is it a model request? If not, it goes straight to the last step.
//	body.go      its body is read, within the limits
//	caller.go    which agent sent it, and for which model? contents.go reads the body for it
//	directory.go does it hold a slot already, perhaps under an alias of the pool?
//	slot.go      it waits for a slot, in the place that retries.go remembers; see outage.go and notices.go too
//	upstream.go  it is sent, and the answer streams back
package proxy

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"capsvc/client"
	"capsvc/wire"
)

// Config says what a Proxy stands in front of, and for whom.
type Config struct {
	Client *client.Client
	// Ticket is what every request's ticket starts from: a Pool, and perhaps a User, a UserCap
	// and a Priority.
	Ticket wire.Ticket
	// Within names the holders that the proxy itself runs under.
	Within client.Within
	// Upstream comes from ParseUpstream.
	Upstream *url.URL
	// Team has each caller's API key name the user, as a capsvc token. The upstream gets
	// UpstreamKey instead, or no key.
	Team        bool
	UpstreamKey string
	// Limits are DefaultLimits, unless a test needs smaller ones.
	Limits Limits
	// Log is told of each request that the proxy answers itself.
	Log *slog.Logger
	// Notify is told of a doubtful pool, and now and then why requests wait or go uncounted.
	Notify func(notice string)
}

// Limits bound what callers, the upstream and an outage can make a Proxy keep.
type Limits struct {
	// Body is the most bytes in one model request, and Waiting in all that have no slot yet.
	Body, Waiting int64
	// Silence is how long a request may make no progress once it is being read or answered.
	Silence time.Duration
	// Outage is how long a request waits for a service that is away.
	Outage time.Duration
}

// DefaultLimits are those that docs/proxy.md states.
var DefaultLimits = Limits{Body: 64 << 20, Waiting: 512 << 20, Silence: 10 * time.Minute, Outage: 5 * time.Minute}

// A Proxy is an http.Handler.
type Proxy struct {
	Config
	transport http.RoundTripper
	checks    sync.Map // token -> check
	directory directory
	room      room
	retries   retries
	outage    outage
	notices   notices
	used      atomic.Bool

	draining context.Context
	drain    context.CancelFunc
}

// New returns a Proxy. It makes no call until its first request.
func New(cfg Config) *Proxy {
	p := &Proxy{Config: cfg, transport: newTransport(), retries: newRetries(), notices: notices{notify: cfg.Notify}}
	p.room = room{size: cfg.Limits.Waiting, share: cfg.Limits.Waiting, byUser: map[string]int64{}}
	p.Ticket.Proxy = wire.PersonalProxy
	if cfg.Team {
		p.Ticket.Proxy, p.room.share = wire.TeamProxy, cfg.Limits.Waiting/2
	}
	p.draining, p.drain = context.WithCancel(context.Background())
	return p
}

// Drain tells the requests that wait for a slot, now and later, to retry. Those that have one go on.
func (p *Proxy) Drain() { p.drain() }

// Used says whether any model request has come.
func (p *Proxy) Used() bool { return p.used.Load() }

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := p.serve(w, r)
	if err == nil {
		return
	}
	answer, ok := errors.AsType[*problem](err)
	if !ok {
		// The caller has hung up, or has only closed its own half. Returning would answer 200.
		panic(http.ErrAbortHandler)
	}
	p.Log.Warn("not served", "status", answer.status, "why", answer.message)
	answer.write(w, r)
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) error {
	if err := p.screen(r); err != nil {
		return err
	}
	who := member{client: p.Client, user: p.Ticket.User}
	if p.Team {
		var err error
		if who, err = p.identify(r); err != nil {
			return err
		}
	}
	if !isModelRequest(r) {
		return p.forward(w, r, who, nil)
	}
	p.used.Store(true)
	return p.serveInSlot(w, r, who)
}

func (p *Proxy) serveInSlot(w http.ResponseWriter, r *http.Request, who member) error {
	space := p.room.open(who.user)
	defer space.free()
	body, err := p.readBody(w, r, space)
	if err != nil {
		return err
	}
	scratch := p.room.open(who.user)
	plain, err := p.decompress(body, r.Header.Get("Content-Encoding"), scratch)
	from := describe(r, plain)
	if scratch.free(); err != nil {
		return err
	}
	retry := p.retries.of(who.user, from)
	if retry.wasCutOff() {
		return p.evicted()
	}
	ticket := p.Ticket
	ticket.User, ticket.Model, ticket.Label, ticket.Place = who.user, from.model, from.label, retry.place()
	ticket.Within = p.lender(r.Context(), withinOf(r))
	if from.prompted {
		ticket.Priority = cmp.Or(ticket.Priority, wire.High)
	}
	slot, release, err := p.hold(r.Context(), who, ticket, from.role, retry.keepPlace)
	if err != nil {
		return err
	}
	defer release()
	if p.Team { // The token may have been revoked during the wait.
		if _, err := p.identify(r); err != nil {
			return err
		}
	}
	space.free()
	return p.forward(w, r, who, &modelRequest{slot: slot, body: body, retry: retry})
}

func withinOf(r *http.Request) client.Within { return client.Within(r.Header.Get(client.WithinHeader)) }
