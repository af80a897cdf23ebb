package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"unicode"

	"capsvc/wire"
)

// A Client talks to one service. It is safe for concurrent use.
type Client struct {
	base  *url.URL
	token string
	http  *http.Client

	releases tasks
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
	// Following a redirect would turn a POST into a GET, and hide the cause.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{base: base, token: token, http: &http.Client{CheckRedirect: stay}}, nil
}

// URL is the service's address, with any password hidden.
func (c *Client) URL() string { return c.base.Redacted() }

// Acquire queues a ticket, or asks after it. The status is held, waiting or finished.
func (c *Client) Acquire(ctx context.Context, ticket wire.Ticket) (wire.Status, error) {
	return c.ticketCall(ctx, "/v1/acquire", ticket)
}

// Renew restarts a holder's lease. The status is held or finished.
func (c *Client) Renew(ctx context.Context, ticket wire.Ticket) (wire.Status, error) {
	return c.ticketCall(ctx, "/v1/renew", ticket)
}

// Release frees a ticket's slot, or takes it out of the queue.
func (c *Client) Release(ctx context.Context, pool, id string) (wire.Status, error) {
	return c.ticketCall(ctx, "/v1/release", wire.Ticket{Pool: pool, ID: id})
}

func (c *Client) ticketCall(ctx context.Context, path string, ticket wire.Ticket) (wire.Status, error) {
	var status wire.Status
	if err := c.call(ctx, http.MethodPost, path, ticket, &status); err != nil {
		return wire.Status{}, err
	}
	switch status.State {
	case wire.Held, wire.Waiting, wire.Released, wire.Ended:
		return status, nil
	}
	return wire.Status{}, c.foreign("an answer with no ticket's state")
}

// Slots returns a snapshot of one pool, or of all if pool is empty, with at most
// limit tickets in each list.
func (c *Client) Slots(ctx context.Context, pool string, limit int) (wire.Slots, error) {
	var slots wire.Slots
	err := c.call(ctx, http.MethodGet, "/slots"+selection(pool, limit), nil, &slots)
	return slots, err
}

func selection(pool string, limit int) string {
	query := url.Values{"limit": {strconv.Itoa(limit)}}
	if pool != "" {
		query.Set("pool", pool)
	}
	return "?" + query.Encode()
}

// Patch changes a pool's settings, and returns the pool without its tickets.
func (c *Client) Patch(ctx context.Context, pool string, patch wire.Settings) (wire.Pool, error) {
	var after wire.Pool
	err := c.call(ctx, http.MethodPatch, "/v1/pools/"+url.PathEscape(pool), patch, &after)
	return after, err
}

// Evict ends tickets, and returns how many.
func (c *Client) Evict(ctx context.Context, eviction wire.Eviction) (int, error) {
	var answer wire.Evictions
	err := c.call(ctx, http.MethodPost, "/v1/evict", eviction, &answer)
	return answer.Evicted, err
}

func (c *Client) call(ctx context.Context, method, path string, body, answer any) error {
	response, err := c.send(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return c.unreachable(err)
	}
	if json.Unmarshal(data, answer) != nil {
		return c.foreign("an answer that is not its JSON")
	}
	return nil
}

// send returns the response if it is a success, or a 410, which carries a ticket's status.
func (c *Client) send(ctx context.Context, method, path string, body any) (*http.Response, error) {
	var payload bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&payload).Encode(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base.String()+path, &payload)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.unreachable(errors.Unwrap(err))
	}
	if response.StatusCode/100 == 2 || response.StatusCode == http.StatusGone {
		return response, nil
	}
	defer response.Body.Close()
	return nil, c.failure(response)
}
