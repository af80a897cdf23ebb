package main

import (
	"net"
	"os"
	"slices"
	"strings"
	"unicode"

	"capsvc/client"
	"capsvc/proxy"
	"capsvc/wire"
)

// proxyFlags are the proxy's flags.
type proxyFlags struct {
	config proxy.Config
	// serving has only where to listen, and the files for TLS.
	serving serveFlags
	api     string
	command []string
}

func parseProxyFlags(args []string) (proxyFlags, error) {
	f := proxyFlags{config: proxy.Config{Limits: proxy.DefaultLimits}}
	c := &f.config
	r := newRemote("proxy", "Usage: capsvc proxy --pool NAME --upstream URL [flags] [-- COMMAND [ARGUMENT...]]\n\n"+
		"Passes requests on to the upstream, and holds a slot for each model request. It points a\n"+
		"command at itself, and exits as that does. With no command it prints what to set.")
	r.SetInterspersed(false)
	apis := strings.Join(proxy.APIs, ", ")
	upstream := r.String("upstream", "", "the base `URL` that the agent would use without the proxy")
	listen := r.String("listen", "127.0.0.1:7421", "`HOST:PORT` to serve on, which with a command is a free port; beyond loopback it needs --team")
	r.BoolVar(&c.Team, "team", false, "take each caller's API key for a capsvc token, and send CAPSVC_UPSTREAM_KEY instead")
	r.StringVar(&f.serving.tlsCert, "tls-cert", "", "PEM `FILE` with the certificate chain, to serve HTTPS")
	r.StringVar(&f.serving.tlsKey, "tls-key", "", "PEM `FILE` with its key")
	r.StringVar(&f.api, "api", "", "point only the SDKs of this `API` at the proxy: "+apis)
	ticketFlags(r, &c.Ticket)
	err := r.parse(args)
	if err != nil {
		return f, err
	}
	if r.pool == "" || *upstream == "" {
		return f, usagef("give a pool and an upstream: capsvc proxy --pool anthropic --upstream https://api.anthropic.com -- claude")
	}
	if err := completeTicket(r, &c.Ticket); err != nil {
		return f, err
	}
	if c.Upstream, err = proxy.ParseUpstream(*upstream); err != nil {
		return f, usageError{err}
	}
	c.Client, f.command, f.api = r.Client, r.Args(), wire.FoldName(f.api)
	c.Within, c.UpstreamKey = client.InheritedWithin(), strings.TrimSpace(os.Getenv("CAPSVC_UPSTREAM_KEY"))
	if c.Team { // Its users are its callers.
		c.Ticket.User = ""
	}
	r.Introduce(wire.Proxy, c.Ticket.User)
	if len(f.command) > 0 && !r.Changed("listen") {
		*listen = "127.0.0.1:0"
	}
	if f.serving.listen, err = net.ResolveTCPAddr("tcp", strings.TrimSpace(*listen)); err != nil {
		return f, usagef("--listen must be HOST:PORT, such as 127.0.0.1:7421 (%v)", err)
	}
	switch {
	case !c.Team && !f.serving.listen.IP.IsLoopback():
		return f, usagef("listening beyond loopback needs --team, under which each caller needs a token")
	case c.Team && len(f.command) > 0:
		return f, usagef("--team serves others, and takes no command; leave out one of the two")
	case (f.serving.tlsCert == "") != (f.serving.tlsKey == ""):
		return f, usagef("--tls-cert and --tls-key go together; give both")
	case f.api != "" && !slices.Contains(proxy.APIs, f.api):
		return f, usagef("--api must be one of %s, not %q", apis, f.api)
	case strings.ContainsFunc(c.UpstreamKey, unicode.IsControl):
		return f, usagef("CAPSVC_UPSTREAM_KEY has a line break or control character inside it")
	}
	return f, nil
}
