package main

import (
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"capsvc/redisgate"
	"capsvc/wire"
)

const networkGrace = 5 * time.Second

// serveFlags are the service's flags.
type serveFlags struct {
	gate              redisgate.Config
	listen            *net.TCPAddr
	token, tokensFile string
	tlsCert, tlsKey   string
}

func parseServeFlags(args []string) (serveFlags, error) {
	s := serveFlags{gate: redisgate.DefaultConfig()}
	g := &s.gate
	g.Pools, g.Aliases = map[string]wire.Settings{}, map[string]string{}
	flags := newFlags("capsvc", `Usage: capsvc [flags]       serve one shared cap for each model provider
       capsvc COMMAND ...   see capsvc COMMAND --help

Commands:
`+commandList()+`

The environment can set each flag too: --user-cap is CAPSVC_USER_CAP.`)
	listen := flags.String("listen", "127.0.0.1:7420", "`HOST:PORT` to serve on; beyond loopback it needs a token and --redis")
	flags.StringVar(&g.Redis, "redis", g.Redis, "`URL` of Redis: redis:// or rediss://, with ?master_name=NAME for Sentinel")
	flags.BoolVar(&g.Cluster, "redis-cluster", false, "the URL names Cluster nodes")
	flags.StringVar(&g.Prefix, "prefix", g.Prefix, "`NAME` that starts keys and channels in a shared Redis")
	flags.StringVar(&g.StateFile, "state-file", "", "`FILE` in which the embedded store keeps settings, with usage in another beside it (default one in ~/.capsvc for each --listen)")
	flags.IntVar(g.Defaults.Cap.Value, "cap", *g.Defaults.Cap.Value, "`N` slots in any pool that --pool does not name")
	caps := newPoolCaps(g.Pools)
	flags.Var(caps, "pool", "cap of one pool (zai=3) or of a model in it (zai/glm-5=1); repeat it, or use commas")
	for _, setting := range poolSettings {
		if setting.flag != "cap" { // that one is --cap and --pool
			flags.Var(settingFlag{setting, &g.Defaults, g.Pools}, setting.flag, setting.usage+"; POOL= before it for one pool")
		}
	}
	flags.Var(aliasFlag(g.Aliases), "alias", "make a name mean another pool, as `NAME=POOL` (zai-coding=zai); repeat it, or use commas")
	flags.IntVar(&g.MaxUserCap, "max-user-cap", 0, "`N` is the most that any user cap may be")
	flags.DurationVar(&g.Lease, "lease", g.Lease, "how long a ticket lives without a call")
	flags.DurationVar(&g.Grace, "grace", g.Grace, "how long it lives after its caller hangs up; with tokens the default is "+networkGrace.String())
	flags.DurationVar(&g.Recovery, "recovery", g.Recovery, "how long a pool that may have forgotten holders grants nothing")
	flags.StringVar(&s.token, "token", "", "one shared `SECRET` that may do everything; CAPSVC_TOKEN keeps it out of ps")
	flags.StringVar(&s.tokensFile, "tokens-file", "", "`FILE` with lines of TOKEN NAME [admin] [batch], reread on change")
	flags.StringVar(&s.tlsCert, "tls-cert", "", "PEM `FILE` with the certificate chain, to serve HTTPS")
	flags.StringVar(&s.tlsKey, "tls-key", "", "PEM `FILE` with its key")
	flags.IntVar(&g.MaxPools, "max-pools", g.MaxPools, "at most `N` pools")
	flags.IntVar(&g.MaxTickets, "max-tickets", g.MaxTickets, "at most `N` tickets in a pool")
	flags.IntVar(&g.MaxUserTickets, "max-user-tickets", g.MaxUserTickets, "at most `N` of them one user's")
	flags.VisitAll(func(flag *pflag.Flag) { fromEnvironment(flags, flag.Name) })
	showVersion := flags.Bool("version", false, "print the version")

	if err := parse(flags, args); err != nil {
		return s, err
	}
	if *showVersion {
		fmt.Println("capsvc", version)
		return s, exitCode(0)
	}
	if flags.NArg() > 0 {
		return s, usagef("serving takes only flags, and a command goes before its flags; see --help")
	}
	if caps.conflict != "" {
		return s, usagef("--pool gives %q two caps; keep one", caps.conflict)
	}
	// The plugin reads this variable too, and also takes a bad value for none.
	if text := strings.TrimSpace(os.Getenv("OPENCODE_SUBAGENT_MAX")); text != "" {
		if n, err := strconv.Atoi(text); err == nil && n >= 1 {
			g.SubagentUserCap = n
		} else {
			slog.Warn("ignoring OPENCODE_SUBAGENT_MAX: it must be a whole number from 1 up", "value", text)
		}
	}
	s.token = strings.TrimSpace(s.token)
	if strings.EqualFold(strings.TrimSpace(g.Redis), redisgate.Embedded) {
		g.Redis = redisgate.Embedded
	}
	// Tokens mean that there is a network in between, whose links drop for a moment.
	if g.Direct = s.token == "" && s.tokensFile == ""; !g.Direct && !flags.Changed("grace") {
		g.Grace = networkGrace
	}
	if (s.tlsCert == "") != (s.tlsKey == "") {
		return s, usagef("--tls-cert and --tls-key go together; give both")
	}

	var err error
	if s.listen, err = net.ResolveTCPAddr("tcp", strings.TrimSpace(*listen)); err != nil {
		return s, usagef("--listen must be HOST:PORT, such as 127.0.0.1:7420 (%v)", err)
	}
	if !s.listen.IP.IsLoopback() {
		if s.token == "" && s.tokensFile == "" {
			return s, usagef("listening beyond loopback needs --token or --tokens-file; `capsvc token` makes a token")
		}
		if !flags.Changed("redis") {
			return s, usagef("listening beyond loopback needs --redis: a URL, or \"embedded\" if this is the only replica")
		}
	}
	return s, nil
}
