package proxy

import (
	"errors"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
)

// ParseUpstream reads the base URL that an agent would use without the proxy.
func ParseUpstream(text string) (*url.URL, error) {
	upstream, err := url.Parse(strings.TrimRight(strings.TrimSpace(text), "/"))
	if err != nil || upstream.Host == "" || upstream.Scheme != "http" && upstream.Scheme != "https" || upstream.User != nil {
		// The address is not quoted, since it may hold a key.
		return nil, errors.New("--upstream must look like https://api.anthropic.com or http://HOST:PORT/v1, with no password")
	}
	return upstream, nil
}

var endsInVersion = regexp.MustCompile(`/v\d\w*$`)

// address puts a request's path after the upstream's. Some agents add /v1 to a base URL and
// some expect it there, so a version that both paths have is sent once.
func address(r *httputil.ProxyRequest, upstream *url.URL) {
	out, own := r.Out.URL, endsInVersion.FindString(upstream.Path)
	for _, version := range []string{"/v1", own} {
		if own != "" && strings.HasPrefix(out.Path, version+"/") {
			out.Path, out.RawPath = strings.TrimPrefix(out.Path, version), strings.TrimPrefix(out.RawPath, version)
		}
	}
	r.SetURL(upstream)
}

// redirectThroughProxy makes a redirect within the upstream lead back to the proxy. It returns
// false for one that leads anywhere else.
func redirectThroughProxy(response *http.Response, upstream *url.URL) bool {
	if response.StatusCode/100 != 3 || response.Header.Get("Location") == "" {
		return true
	}
	to, err := response.Location()
	if err != nil || to.Scheme != upstream.Scheme || !strings.EqualFold(to.Host, upstream.Host) {
		return false
	}
	rest, within := strings.CutPrefix(to.RequestURI(), upstream.EscapedPath()+"/")
	if within {
		response.Header.Set("Location", "/"+strings.TrimLeft(rest, "/")) // Two slashes would name a host.
	}
	return within
}
