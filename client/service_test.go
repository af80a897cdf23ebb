package client_test

import (
	"context"
	"net/http"
	"net/http/httptest"

	"capsvc/httpapi"
	"capsvc/redisgate"
	"capsvc/wire"
)

// newService returns a real service with a cap of 1, on the embedded store.
func newService() (handler http.Handler, stop func()) {
	cfg, metrics := redisgate.DefaultConfig(), httpapi.NewMetrics()
	cfg.Defaults.Cap, cfg.Recovery, cfg.Observer = wire.To(1), 0, metrics
	gate, err := redisgate.Open(context.Background(), cfg)
	if err != nil {
		panic(err)
	}
	return httpapi.New(httpapi.Config{Gate: gate, Metrics: metrics}), func() { gate.Close() }
}

func serve() (address string, stop func()) {
	handler, stopService := newService()
	server := httptest.NewServer(handler)
	return server.URL, func() { stopService(); server.Close() }
}
