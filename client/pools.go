package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"capsvc/wire"
)

// This file has the calls that look at pools or change them, and take no slot.

// Slots returns a snapshot of one pool, or of all if pool is empty, with at most
// limit tickets in each list.
func (c *Client) Slots(ctx context.Context, pool string, limit int) (wire.Slots, error) {
	var slots wire.Slots
	_, err := c.call(ctx, http.MethodGet, "/slots"+selection(pool, limit), nil, &slots)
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
	_, err := c.call(ctx, http.MethodPatch, poolPath(pool), patch, &after)
	return after, err
}

// Evict ends tickets, and returns how many.
func (c *Client) Evict(ctx context.Context, eviction wire.Eviction) (int, error) {
	var answer wire.Evictions
	_, err := c.call(ctx, http.MethodPost, "/v1/evict", eviction, &answer)
	return answer.Evicted, err
}

// Remove forgets a pool that has no ticket, with its stored settings.
func (c *Client) Remove(ctx context.Context, pool string) error {
	_, err := c.call(ctx, http.MethodDelete, poolPath(pool), nil, &wire.Removal{})
	return err
}

func poolPath(pool string) string {
	if pool == "." || pool == ".." { // A gateway would resolve these. The service trims the space.
		pool = " " + pool
	}
	return "/v1/pools/" + url.PathEscape(pool)
}

// Usage reports on one pool, or on all if pool is empty. since is how far back, such as 7d.
func (c *Client) Usage(ctx context.Context, pool, since string) (wire.Usage, error) {
	var usage wire.Usage
	_, err := c.call(ctx, http.MethodGet, "/v1/usage?"+url.Values{"pool": {pool}, "since": {since}}.Encode(), nil, &usage)
	return usage, err
}

// Clients lists who was heard from in the last day.
func (c *Client) Clients(ctx context.Context) (wire.Clients, error) {
	var clients wire.Clients
	_, err := c.call(ctx, http.MethodGet, "/v1/clients", nil, &clients)
	return clients, err
}
