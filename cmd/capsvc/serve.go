package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"capsvc/httpapi"
	"capsvc/redisgate"
	"capsvc/setup"
	"capsvc/wire"
)

const (
	// slowClient is how long a request may take to arrive, and its answer to leave.
	slowClient = 10 * time.Second
	// idleClient outlasts the minute for which proxies keep their idle connections.
	idleClient   = 2 * time.Minute
	maxHeader    = 32 << 10
	stopDeadline = 3 * time.Second
)

func serve(args []string) error {
	s, err := parseServeFlags(args)
	if err != nil {
		return err
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)))
	logging.Disable() // go-redis logs every failed dial; the gate logs an outage at a readable rate
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	tokens, err := httpapi.LoadTokens(s.token, s.tokensFile)
	if err != nil {
		return usageError{err}
	}
	go tokens.Follow(ctx)
	listener, url, err := listen(s)
	if err != nil {
		return err
	}
	defer listener.Close()
	if s.gate.Redis == redisgate.Embedded && s.gate.StateFile == "" {
		s.gate.StateFile = defaultStateFile(listener.Addr())
	}
	metrics := httpapi.NewMetrics()
	s.gate.Log, s.gate.Observer = slog.Default(), metrics
	gate, err := redisgate.Open(ctx, s.gate)
	if err != nil {
		return usageError{err}
	}
	defer gate.Close()

	server := &http.Server{
		Handler:        httpapi.New(httpapi.Config{Gate: gate, Metrics: metrics, Tokens: tokens, Version: version, Stopping: ctx.Done()}),
		ReadTimeout:    slowClient,
		WriteTimeout:   s.gate.Lease/2 + slowClient,
		IdleTimeout:    idleClient,
		MaxHeaderBytes: maxHeader,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	greet(url, s, tokens != nil)
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	stop() // a second signal ends it at once
	slog.Info("shutting down")
	server.SetKeepAlivesEnabled(false)
	gate.Drain()
	deadline, cancel := context.WithTimeout(context.Background(), stopDeadline)
	defer cancel()
	_ = server.Shutdown(deadline) // what is left by then has no request that was answerable
	return nil
}

// listen returns the listener and the URL that reaches it from this machine.
func listen(s serveFlags) (net.Listener, string, error) {
	listener, err := net.Listen("tcp", s.listen.String())
	if err != nil {
		return nil, "", fmt.Errorf("%w; stop what has that port, or choose another with --listen", err)
	}
	address := *listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	if s.tlsCert == "" {
		return listener, "http://" + address.String(), nil
	}
	certificate, err := tls.LoadX509KeyPair(s.tlsCert, s.tlsKey)
	if err != nil {
		_ = listener.Close()
		return nil, "", usagef("--tls-cert and --tls-key must be a PEM certificate and its key: %v", err)
	}
	return tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}}), "https://" + address.String(), nil
}

// defaultStateFile is one for each address, so that two services on a machine do not share it.
func defaultStateFile(address net.Addr) string {
	home, err := os.UserHomeDir()
	if err != nil {
		slog.Warn("there is no home folder, so usage, and settings changed while running, will not outlast a restart; --state-file names a file for them")
		return ""
	}
	// Windows allows no colon in a name.
	name := strings.NewReplacer(":", "_", "[", "", "]", "").Replace(address.String())
	return filepath.Join(home, ".capsvc", name+".json")
}

func greet(url string, s serveFlags, needsToken bool) {
	store, variables, auth := "Redis", "", ""
	if s.gate.Redis == redisgate.Embedded {
		store = "this process's memory (--redis URL shares them between replicas)"
	}
	if url != setup.DefaultURL {
		variables = "CAPSVC_URL=" + url + " "
	}
	if needsToken {
		variables, auth = variables+"CAPSVC_TOKEN=... ", `-u ":$CAPSVC_TOKEN" `
	}
	fmt.Printf(`capsvc %[1]s listening on %[2]s
Each provider has %[3]d slots unless --pool says otherwise, one for each %[4]s. They are kept in %[5]s.

To cap opencode, run:
  %[6]scapsvc setup

To see who has the slots, open %[2]s or run:
  curl %[7]s%[2]s/slots
`, version, url, *s.gate.Defaults.Cap.Value, wire.FoldName(*s.gate.Defaults.Per.Value), store, variables, auth)
}
