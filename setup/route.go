package setup

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"

	// opencode brings its own authorities, so it needs none from a slim CI image.
	_ "golang.org/x/crypto/x509roots/fallback"

	"capsvc/wire"
)

// A route is how opencode's runtime, Bun, gets to an address. Go would go another way: it knows no
// ALL_PROXY and no NODE_EXTRA_CA_CERTS, prefers variables in upper case, and speaks SOCKS.
type route struct {
	// variable names the proxy. It is "" if the way is direct.
	variable string
}

// routeTo gives the way of opencode's own calls.
func routeTo(address *url.URL) route {
	if _, exempt := eitherCase("no_proxy"); isExempt(address, exempt) {
		return route{}
	}
	if variable, _ := eitherCase(address.Scheme + "_proxy"); variable != "" {
		return route{variable}
	}
	if variable, proxy := eitherCase("all_proxy"); !strings.HasPrefix(proxy, "socks") {
		return route{variable}
	}
	return route{}
}

// pluginRouteTo gives the way of the plugin's calls, which never go to loopback through a proxy.
func pluginRouteTo(address *url.URL) route {
	if wire.IsLoopback(address.Host) {
		return route{}
	}
	return routeTo(address)
}

func eitherCase(lower string) (variable, value string) {
	for _, variable := range []string{lower, strings.ToUpper(lower)} {
		if value := os.Getenv(variable); value != "" {
			return variable, value
		}
	}
	return "", ""
}

// isExempt says whether a NO_PROXY list has the address.
func isExempt(address *url.URL, list string) bool {
	host := strings.ToLower(address.Hostname())
	port := cmp.Or(address.Port(), map[string]string{"http": "80", "https": "443"}[address.Scheme])
	ip, _ := netip.ParseAddr(host)
	for pattern := range strings.FieldsSeq(strings.ReplaceAll(strings.ToLower(list), ",", " ")) {
		if block, _ := netip.ParsePrefix(pattern); pattern == "*" || block.Contains(ip) {
			return true
		}
		if name, onlyPort, err := net.SplitHostPort(pattern); err == nil && onlyPort == port {
			pattern = name
		}
		if name := strings.Trim(pattern, "*.[]"); host == name || !ip.IsValid() && strings.HasSuffix(host, "."+name) {
			return true
		}
	}
	return false
}

func (r route) configure(transport *http.Transport) {
	transport.Proxy = func(*http.Request) (*url.URL, error) { return r.proxy() }
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	extra, _ := os.ReadFile(os.Getenv("NODE_EXTRA_CA_CERTS"))
	roots.AppendCertsFromPEM(extra)
	transport.TLSClientConfig = &tls.Config{RootCAs: roots, InsecureSkipVerify: os.Getenv("NODE_TLS_REJECT_UNAUTHORIZED") == "0"}
}

func (r route) proxy() (*url.URL, error) {
	if r.variable == "" {
		return nil, nil
	}
	text := os.Getenv(r.variable)
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	proxy, err := url.Parse(text)
	if err != nil || proxy.Scheme != "http" && proxy.Scheme != "https" {
		return nil, fmt.Errorf("opencode can use only an http:// or https:// proxy, which %s is not", r.variable)
	}
	return proxy, nil
}

// explain puts a failure on this route in terms of what opencode needs.
func (r route) explain(address *url.URL, err error) error {
	if errors.As(err, new(x509.UnknownAuthorityError)) {
		return fmt.Errorf("opencode would not trust the certificate of %s: add its authority to this machine's, or set NODE_EXTRA_CA_CERTS to the authority's file", address.Host)
	}
	if r.variable != "" {
		return fmt.Errorf("%w. opencode sends this call to the proxy in %s: if it should not, add %s to NO_PROXY", err, r.variable, address.Hostname())
	}
	return err
}
