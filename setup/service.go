package setup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"capsvc/client"
	"capsvc/wire"
)

const (
	answerTime = 5 * time.Second
	// startTime lets `capsvc & capsvc setup` work.
	startTime = 2 * time.Second
)

// A service is one that has accepted a token.
type service struct {
	*client.Client
	me wire.Me
}

// callService does what the plugin does at start-up, and by the same route.
func callService(ctx context.Context, address, token string) (service, error) {
	c, err := client.New(address, token)
	if err != nil {
		return service{}, err
	}
	target, _ := url.Parse(address)
	way := pluginRouteTo(target)
	c.ConfigureTransport(way.configure)
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		me, err := c.Me(ctx)
		if err == nil || client.Refused(err) {
			return service{c, me}, err
		}
		if dial, _ := errors.AsType[*net.OpError](err); dial == nil || !wire.IsLoopback(target.Host) || time.Since(began) > startTime {
			return service{}, way.explain(target, err)
		}
	}
}

func (s service) String() string {
	text := fmt.Sprintf("%s is capsvc %s", s.URL(), s.me.Version)
	switch {
	case s.me.Auth == wire.NoAuth:
		return text + ", and needs no token"
	case s.me.User != "":
		return text + ", and accepts the token as " + s.me.User
	}
	return text + ", and accepts the token"
}

// fetchPackage tries what a line of opencode does with an entry's URL when it has no copy cached.
func fetchPackage(ctx context.Context, l line, target *url.URL) error {
	way := pluginRouteTo(target)
	if l == line1 {
		way = routeTo(target)
	}
	transport := new(http.Transport)
	defer transport.CloseIdleConnections()
	way.configure(transport)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return err
	}
	response, err := (&http.Client{Transport: transport, Timeout: answerTime}).Do(request)
	if err != nil {
		return way.explain(target, errors.Unwrap(err))
	}
	defer response.Body.Close()
	var magic [2]byte
	if _, _ = io.ReadFull(response.Body, magic[:]); magic != [2]byte{0x1f, 0x8b} {
		return way.explain(target, fmt.Errorf("the answer is HTTP %d, and no package", response.StatusCode))
	}
	return nil
}
