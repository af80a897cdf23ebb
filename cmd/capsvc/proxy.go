package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"capsvc/client"
	"capsvc/proxy"
	"capsvc/runner"
	"capsvc/wire"
)

func proxyCommand(args []string) error {
	f, err := parseProxyFlags(args)
	if err != nil {
		return err
	}
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	f.config.Log, f.config.Notify = log, func(notice string) { log.Info(notice) }
	if len(f.command) > 0 { // The agent itself shows what would be logged.
		f.config.Log, f.config.Notify = slog.New(slog.DiscardHandler), noticesBesideCommand()
	}
	p := proxy.New(f.config)
	if err := p.Check(context.Background()); client.Refused(err) || errors.Is(err, proxy.ErrNoTokens) {
		return err
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "capsvc: starting without the service:", err)
	}
	listener, url, err := listen(f.serving)
	if err != nil {
		return err
	}
	if f.config.Upstream.Port() == strconv.Itoa(listener.Addr().(*net.TCPAddr).Port) && wire.IsLoopback(f.config.Upstream.Host) {
		return usagef("--upstream is this proxy's own address: give the provider's")
	}
	server := &http.Server{
		Handler:           p,
		ReadHeaderTimeout: slowClient,
		IdleTimeout:       idleClient,
		MaxHeaderBytes:    maxHeader,
		ErrorLog:          slog.NewLogLogger(f.config.Log.Handler(), slog.LevelWarn),
	}
	defer server.Close()
	address := proxy.Address{URL: url, Upstream: f.config.Upstream, API: f.api}
	if len(f.command) > 0 {
		return proxyForCommand(f, p, server, listener, address)
	}
	return proxyUntilStopped(f, p, server, listener, address)
}

func proxyForCommand(f proxyFlags, p *proxy.Proxy, server *http.Server, listener net.Listener, address proxy.Address) error {
	ctx, fail := context.WithCancelCause(context.Background())
	defer fail(nil)
	go func() { fail(server.Serve(listener)) }()
	command, variables, err := address.Point(f.command)
	if err != nil {
		return usageError{err}
	}
	job := runner.Job{
		Client: p.Client, Ticket: p.Ticket, Command: command,
		GuardArgs: guardArgs, KillAfter: defaultKillAfter, Notices: os.Stderr,
	}
	code := job.RunWithoutSlot(ctx, variables)
	if code == 0 && !p.Used() {
		fmt.Fprintln(os.Stderr, "capsvc: no model request came through the proxy; if the command made any, remove the base URL from its own settings")
	}
	return exitCode(code)
}

func proxyUntilStopped(f proxyFlags, p *proxy.Proxy, server *http.Server, listener net.Listener, address proxy.Address) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	fmt.Printf("capsvc proxy %s listening on %s\nEach model request to %s takes a slot in %s, at %s.\n%s",
		version, address.URL, address.Upstream.Host, p.Ticket.Pool, p.Client.URL(), address.Instructions(f.config.Team))
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	stop()
	p.Log.Info("shutting down once the answers under way have ended; a second signal ends it at once")
	p.Drain()
	defer runner.Flush(p.Client)
	return server.Shutdown(context.Background())
}
