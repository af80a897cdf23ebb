package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"capsvc/wire"
)

// Refused says whether err is an answer that asking again will not change. Any other
// error from a Client may pass: it is an outage, or ErrLimit.
func Refused(err error) bool { return errors.As(err, new(refusal)) }

type refusal string

func (r refusal) Error() string { return string(r) }

// ErrLimit means that the service has no room for another ticket or pool just now.
var ErrLimit = errors.New("the service is at a limit")

// failure reads an error response. One without capsvc's body comes from something in
// between, such as a proxy that has no backend for the moment.
func (c *Client) failure(response *http.Response) error {
	var body wire.Error
	_ = json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&body)
	message := wire.Printable(body.Message)
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized && c.token == "":
		return refusal(c.URL() + " needs a token: set CAPSVC_TOKEN")
	case status == http.StatusUnauthorized:
		return refusal(c.URL() + " refused the token: check CAPSVC_TOKEN")
	case status/100 == 3:
		return c.foreign("a redirect to " + response.Header.Get("Location"))
	case body.Code == "" || message == "":
		return c.foreign("HTTP " + response.Status)
	case status == http.StatusNotFound:
		return refusal(c.URL() + " has no such route: check the path in CAPSVC_URL")
	case status == http.StatusTooManyRequests:
		return fmt.Errorf("%w: %s", ErrLimit, message)
	case status/100 == 4:
		return refusal(message)
	}
	return errors.New(message)
}

func (c *Client) foreign(what string) error {
	return fmt.Errorf("expected capsvc at %s, but got %s: check CAPSVC_URL", c.URL(), wire.Printable(what))
}

var errSilent = errors.New("no answer in time")

func (c *Client) unreachable(cause error) error {
	if errors.Is(cause, context.DeadlineExceeded) {
		cause = errSilent
	}
	return fmt.Errorf("cannot reach %s (%w): start capsvc, or check CAPSVC_URL", c.URL(), cause)
}
