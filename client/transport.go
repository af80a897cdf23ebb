package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"capsvc/wire"
)

// maxIdle is how many unused connections are kept. Over HTTP/1 each ticket needs one for its
// parked call and a second for its release, so with Go's default of 2 nearly every call would dial.
const maxIdle = 1024

// ConfigureTransport has each transport of the client pass through configure, which may set its proxy
// or its certificates. Call it before the first call.
func (c *Client) ConfigureTransport(configure func(*http.Transport)) {
	c.configure = configure
	c.connections.Store(c.newConnections())
}

// newConnections returns an HTTP client with a pool of its own.
func (c *Client) newConnections() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = maxIdle, maxIdle
	if c.configure != nil {
		c.configure(transport)
	}
	// Following a redirect would turn a POST into a GET, and hide the cause.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &http.Client{Transport: transport, CheckRedirect: stay}
}

// exchange makes one call, and has read take the response if it is a success, or a 410,
// which carries a ticket's status.
func (c *Client) exchange(ctx context.Context, method, path string, body any, read func(*http.Response) error) error {
	request, err := c.newRequest(ctx, method, path, body)
	if err != nil {
		return err
	}
	connections, serverFailed := c.connections.Load(), false
	defer func() {
		// A NAT or a VPN can drop connections and tell neither end. HTTP/2 would send the next
		// call down the same dead one, and HTTP/1 down an idle one that died with it.
		// And behind a balancer of connections, only a new one leads away from a replica that fails.
		if (serverFailed || errors.Is(context.Cause(ctx), context.DeadlineExceeded)) && c.connections.CompareAndSwap(connections, c.newConnections()) {
			connections.CloseIdleConnections()
		}
	}()
	response, err := connections.Do(request)
	if err != nil {
		return c.unreachable(errors.Unwrap(err))
	}
	defer response.Body.Close()
	serverFailed = response.StatusCode/100 == 5
	if response.StatusCode/100 != 2 && response.StatusCode != http.StatusGone {
		return c.failure(response)
	}
	return read(response)
}

func (c *Client) newRequest(ctx context.Context, method, path string, body any) (*http.Request, error) {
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
	if c.program != "" {
		request.Header.Set(wire.ClientHeader, c.program)
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	return request, nil
}

// call is exchange for an answer in JSON. It also returns the HTTP status.
func (c *Client) call(ctx context.Context, method, path string, body, answer any) (code int, err error) {
	err = c.exchange(ctx, method, path, body, func(response *http.Response) error {
		data, err := io.ReadAll(response.Body)
		if err != nil {
			return c.unreachable(err)
		}
		if code = response.StatusCode; json.Unmarshal(data, answer) != nil {
			return c.foreign("an answer that is not its JSON")
		}
		return nil
	})
	return code, err
}
