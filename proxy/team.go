package proxy

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"capsvc/client"
	"capsvc/wire"
)

const (
	// trustFor is how long a token is taken to be valid without asking again.
	trustFor      = 2 * time.Second
	askAgainAfter = time.Second
	askLimit      = 5 * time.Second
	// longestKey keeps a call to the service within that one's limit on headers.
	longestKey = 4096
)

// keyHeaders are where the protocols put an API key. Gemini's may also be in the query, as key.
var keyHeaders = []string{"Authorization", "X-Api-Key", "Api-Key", geminiKeyHeader}

const geminiKeyHeader = "X-Goog-Api-Key"

// A member is whom a request's ticket is taken for.
type member struct {
	client *client.Client
	user   string
	// key is zero but for a team.
	key apiKey
}

// An apiKey is a caller's key, and the header that it belongs in.
type apiKey struct{ header, value string }

func keysOf(r *http.Request) (keys []apiKey) {
	for _, header := range keyHeaders {
		words := strings.Fields(r.Header.Get(header))
		if len(words) == 1 || len(words) == 2 && strings.EqualFold(words[0], "Bearer") {
			keys = append(keys, apiKey{header, words[len(words)-1]})
		}
	}
	if value := strings.TrimSpace(r.URL.Query().Get("key")); value != "" && value == wire.Printable(value) {
		keys = append(keys, apiKey{geminiKeyHeader, value})
	}
	return slices.DeleteFunc(keys, func(key apiKey) bool { return len(key.value) > longestKey })
}

// identify finds the capsvc token among a request's keys. An agent may send a stale key beside it.
func (p *Proxy) identify(r *http.Request) (member, error) {
	for _, key := range keysOf(r) {
		c := p.Client.WithToken(key.value)
		me, err := p.lookUp(r.Context(), c, key.value)
		switch {
		case errors.Is(err, client.ErrToken):
			continue
		case client.Refused(err):
			return member{}, cannotCheck(err)
		case err != nil:
			return member{}, err
		case me.Auth == wire.NoAuth:
			return member{}, cannotCheck(ErrNoTokens)
		}
		address, _, _ := net.SplitHostPort(r.RemoteAddr) // A shared token names nobody.
		return member{client: c, user: cmp.Or(me.User, address), key: key}, nil
	}
	return member{}, errBadToken
}

var errBadToken = problemf(http.StatusUnauthorized, "the API key must be a valid capsvc token; ask the pool's admin for one")

func cannotCheck(err error) error {
	return problemf(http.StatusServiceUnavailable, "the proxy cannot check your token, so tell its admin: %v", err)
}

// A check is what the service last said of a valid token.
type check struct {
	me wire.Me
	at time.Time
}

// lookUp asks the service whose token c has. It waits out an outage, since any token may have
// been revoked meanwhile.
func (p *Proxy) lookUp(ctx context.Context, c *client.Client, token string) (wire.Me, error) {
	if last, ok := p.checks.Load(token); ok && time.Since(last.(check).at) < trustFor {
		return last.(check).me, nil
	}
	space := p.room.open("") // Callers who cannot be named yet share one user's part.
	defer space.free()
	for began := time.Now(); ; {
		askedAt := time.Now()
		call, cancel := context.WithTimeout(ctx, askLimit)
		me, err := c.Me(call)
		cancel()
		if err == nil && me.Auth != wire.NoAuth {
			p.learn(me.Directory)
			p.checks.Store(token, check{me, askedAt})
		}
		if err == nil || client.Refused(err) {
			return me, err
		}
		if time.Since(began) >= p.Limits.Outage {
			return me, cannotCheck(err)
		}
		if space.bytes == 0 {
			if err := space.take(waiterBytes); err != nil {
				return me, err
			}
		}
		select {
		case <-ctx.Done():
			return me, ctx.Err()
		case <-p.draining.Done():
			return me, errDraining
		case <-time.After(time.Until(askedAt.Add(askAgainAfter))):
		}
	}
}

// swapKey takes every key off a request, and the token wherever else it is. The upstream's key,
// if there is one, goes where the token was.
func swapKey(out *http.Request, token apiKey, upstreamKey string) {
	hasToken := func(text string) bool { return strings.Contains(text, token.value) }
	for name, values := range out.Header {
		if slices.Contains(keyHeaders, name) || slices.ContainsFunc(values, hasToken) {
			delete(out.Header, name)
		}
	}
	query := out.URL.Query()
	for name, values := range query {
		if name == "key" || slices.ContainsFunc(values, hasToken) {
			query.Del(name)
			out.URL.RawQuery = query.Encode()
		}
	}
	switch {
	case upstreamKey == "":
	case token.header == "Authorization":
		out.Header.Set(token.header, "Bearer "+upstreamKey)
	default:
		out.Header.Set(token.header, upstreamKey)
	}
}
