package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"capsvc/wire"
)

// Refused says whether err is an answer that asking again will not change. Any other
// error from a call may pass: it is an outage, or ErrLimit.
func Refused(err error) bool { return errors.As(err, new(refusal)) }

type refusal string

func (r refusal) Error() string { return string(r) }

// ErrToken matches the refusals that are for a missing or unknown token.
var ErrToken = errors.New("the token was refused")

type tokenRefusal struct{ refusal }

func (r tokenRefusal) Unwrap() []error { return []error{r.refusal, ErrToken} }

// ErrLimit means that the service has no room for another ticket or pool just now.
var ErrLimit = errors.New("the service is at a limit")

// ownCodes is the code that capsvc gives with each 4xx status. Some gateways' JSON has
// the same two fields, so their presence proves nothing.
var ownCodes = map[int]string{
	http.StatusBadRequest:            wire.BadRequest,
	http.StatusUnauthorized:          wire.Unauthorized,
	http.StatusForbidden:             wire.Forbidden,
	http.StatusNotFound:              wire.NotFound,
	http.StatusMethodNotAllowed:      wire.MethodNotAllowed,
	http.StatusConflict:              wire.Conflict,
	http.StatusRequestEntityTooLarge: wire.TooLarge,
	http.StatusTooManyRequests:       wire.Limit,
}

// failure reads an error response. Only capsvc's own body is a refusal or a limit. Any other
// comes from something in between, such as a gateway with no backend or login for the moment.
func (c *Client) failure(response *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	var body wire.Error
	_ = json.Unmarshal(text, &body)
	status, message := response.StatusCode, wire.Printable(body.Message)
	switch {
	case body.Code == "" || message == "" || status < 500 && body.Code != ownCodes[status]:
		return c.foreignFailure(response, text)
	case status >= 500:
		return errors.New(message)
	case body.Code == wire.Limit:
		return fmt.Errorf("%w: %s", ErrLimit, message)
	case body.Code == wire.Unauthorized && c.token == "":
		return tokenRefusal{refusal(c.URL() + " needs a token: set CAPSVC_TOKEN")}
	case body.Code == wire.Unauthorized:
		return tokenRefusal{refusal(c.URL() + " refused the token: check CAPSVC_TOKEN")}
	case body.Code == wire.NotFound && strings.HasPrefix(message, "there is no such path"):
		return refusal(c.URL() + " has no such route: check the path in CAPSVC_URL")
	}
	return refusal(message)
}

func (c *Client) foreignFailure(response *http.Response, text []byte) error {
	target, _ := response.Location()
	redirected := response.StatusCode/100 == 3 && target != nil
	// Go's and nginx's TLS ports answer plain HTTP with a 400 that says so.
	wantsTLS := response.StatusCode == http.StatusBadRequest && bytes.Contains(text, []byte("HTTPS")) ||
		redirected && target.Scheme == "https" && target.Hostname() == c.base.Hostname()
	switch {
	case wantsTLS && c.base.Scheme == "http":
		return fmt.Errorf("%s wants TLS: start CAPSVC_URL with https://", c.URL())
	case redirected:
		return c.foreign("a redirect to " + response.Header.Get("Location"))
	}
	return c.foreign("HTTP " + response.Status)
}

func (c *Client) foreign(what string) error {
	return fmt.Errorf("expected capsvc at %s, but got %s: check CAPSVC_URL", c.URL(), wire.Printable(what))
}

var errSilent = errors.New("no answer in time")

func (c *Client) unreachable(cause error) error {
	if errors.Is(cause, context.DeadlineExceeded) {
		cause = errSilent
	}
	return fmt.Errorf("cannot reach %s (%w): %s", c.URL(), cause, remedy(cause))
}

// remedy says what the user can do about a connection that failed.
func remedy(cause error) string {
	lookup, _ := errors.AsType[*net.DNSError](cause)
	invalid, isInvalid := errors.AsType[x509.CertificateInvalidError](cause)
	switch {
	case lookup != nil && lookup.IsNotFound:
		return "check the host's name in CAPSVC_URL, and whether it needs a VPN"
	case errors.Is(cause, http.ErrSchemeMismatch):
		return "that port has no TLS, so start CAPSVC_URL with http://"
	case errors.As(cause, new(x509.HostnameError)):
		return "put a name in CAPSVC_URL that the certificate is for"
	case isInvalid && invalid.Reason == x509.Expired:
		return "have the certificate renewed, or correct this machine's clock"
	case errors.As(cause, new(*tls.CertificateVerificationError)):
		return "add the certificate's authority to those that this machine trusts (on Linux, SSL_CERT_FILE will do)"
	}
	return "start capsvc, or check CAPSVC_URL"
}
