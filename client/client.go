package client

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"unicode"

	"capsvc/plugin"
	"capsvc/wire"
)

// A Client talks to one service. It is safe for concurrent use.
type Client struct {
	*service
	token string
}

// A service is what a Client shares with those that WithToken makes from it.
type service struct {
	base *url.URL
	// program and user are what Introduce was given.
	program, user string
	// configure is what ConfigureTransport was given, or nil.
	configure func(*http.Transport)

	connections atomic.Pointer[http.Client]
	overlapping atomic.Int32 // the extra tries that renewUrgently has open
	releases    tasks
	// waitsAreShort is whether the latest ticket that had to wait was granted within shortWait.
	waitsAreShort atomic.Bool
}

// New returns a client for the service at address, which may have a path prefix.
// The token may be empty.
func New(address, token string) (*Client, error) {
	base, err := url.Parse(strings.TrimRight(strings.TrimSpace(address), "/"))
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") || base.RawQuery != "" || base.Fragment != "" {
		// The address is not quoted, since it may hold a password.
		return nil, errors.New("CAPSVC_URL (or --url) must look like http://HOST:PORT or https://HOST/PREFIX")
	}
	token = strings.TrimSpace(token)
	if strings.ContainsFunc(token, unicode.IsControl) {
		return nil, errors.New("CAPSVC_TOKEN (or --token) has a line break or control character inside it")
	}
	c := &Client{service: &service{base: base}, token: token}
	c.connections.Store(c.newConnections())
	return c, nil
}

// WithToken returns a client that calls as somebody else, over the same connections.
// Flush on either waits for the releases of both.
func (c *Client) WithToken(token string) *Client { return &Client{service: c.service, token: token} }

// Introduce has the service list this client as one of capsvc's own programs, such as wire.Run.
// user is the name to be known by, unless the token has one. It must come before the first call.
func (c *Client) Introduce(program, user string) {
	c.program, c.user = program+"/"+plugin.Version(), user
}

// URL is the service's address, with any password hidden.
func (c *Client) URL() string { return c.base.Redacted() }

// For each route, the states that it answers with, and the HTTP status of each.
var (
	acquireAnswers = map[string]int{wire.Held: 200, wire.Waiting: 202, wire.Released: 410, wire.Ended: 410}
	renewAnswers   = map[string]int{wire.Held: 200, wire.Released: 410, wire.Ended: 410}
	releaseAnswers = map[string]int{wire.Released: 200, wire.Ended: 200}
)

// Acquire queues a ticket, or asks after it. The status is held, waiting or finished.
func (c *Client) Acquire(ctx context.Context, ticket wire.Ticket) (wire.Status, error) {
	return c.ticketCall(ctx, "/v1/acquire", ticket, acquireAnswers)
}

// Renew restarts a holder's lease. The status is held or finished.
func (c *Client) Renew(ctx context.Context, ticket wire.Ticket) (wire.Status, error) {
	return c.ticketCall(ctx, "/v1/renew", ticket, renewAnswers)
}

// Release frees a ticket's slot, or takes it out of the queue.
func (c *Client) Release(ctx context.Context, pool, id string) (wire.Status, error) {
	return c.sendRelease(ctx, wire.Release{Ticket: wire.Ticket{Pool: pool, ID: id}})
}

func (c *Client) sendRelease(ctx context.Context, release wire.Release) (wire.Status, error) {
	return c.ticketCall(ctx, "/v1/release", release, releaseAnswers)
}

func (c *Client) ticketCall(ctx context.Context, path string, body any, answers map[string]int) (wire.Status, error) {
	var status wire.Status
	code, err := c.call(ctx, http.MethodPost, path, body, &status)
	if err != nil {
		return wire.Status{}, err
	}
	if answers[status.State] != code {
		return wire.Status{}, c.foreign("an answer with no ticket's state")
	}
	return status, nil
}

// Me says who the service takes this client for.
func (c *Client) Me(ctx context.Context) (wire.Me, error) {
	var me wire.Me
	_, err := c.call(ctx, http.MethodGet, "/v1/me?"+url.Values{"user": {c.user}}.Encode(), nil, &me)
	if err == nil && me.Auth == "" {
		return wire.Me{}, c.foreign("an answer that names no caller")
	}
	return me, err
}
