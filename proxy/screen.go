package proxy

import (
	"net/http"
	"slices"
	"strings"

	"capsvc/wire"
)

// passedMethods leaves out CONNECT, which is a tunnel, and TRACE, which would echo the upstream's key.
var passedMethods = []string{
	http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete,
}

// screen refuses what must not be passed on, whoever sends it.
func (p *Proxy) screen(r *http.Request) error {
	switch {
	case !strings.HasPrefix(r.RequestURI, "/"):
		return problemf(statusStop, "this proxy serves one upstream: give its address as the base URL, not as HTTP_PROXY")
	case !slices.Contains(passedMethods, r.Method):
		return problemf(http.StatusMethodNotAllowed, "use one of %s", strings.Join(passedMethods, ", "))
	case climbs(r.URL.Path):
		return problemf(statusStop, `take ".." out of the path`)
	// A page can point its own DNS name at this machine, which makes it same-origin, so the Host
	// is checked too. A team's proxy needs neither check: no browser sends a token unasked.
	case !p.Team && (!wire.IsLoopback(r.Host) || fromWebPage(r)):
		return problemf(http.StatusForbidden, "this proxy answers no web page, and only as localhost or 127.0.0.1; start it with --team to serve others")
	case strings.Contains(strings.ToLower(r.Header.Get("Upgrade")), "websocket"):
		// Codex falls back to HTTP at once on this status, and on no other.
		return problemf(http.StatusUpgradeRequired, "requests inside a WebSocket cannot be counted: use HTTP")
	}
	return nil
}

// climbs says whether some server would read a part of the path as "..", and so leave the upstream's own path.
func climbs(path string) bool {
	return slices.Contains(strings.FieldsFunc(path, func(r rune) bool { return strings.ContainsRune(`/\;`, r) }), "..")
}

func fromWebPage(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site") // "none" is an address that the person typed
	return r.Header.Get("Origin") != "" || site != "" && site != "none"
}
