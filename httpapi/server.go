// Package httpapi serves a gate over HTTP: the API, its access rules, the metrics and
// the dashboard. openapi.yaml describes the routes.
package httpapi

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"capsvc/redisgate"
	"capsvc/wire"
)

// Config is what the routes are served from.
type Config struct {
	Gate *redisgate.Gate
	// Metrics should be the Gate's Observer.
	Metrics *Metrics
	// Tokens is nil for no access control, and then only loopback names are answered.
	Tokens  *Tokens
	Version string
	// Stopping is closed at shutdown, to end the event streams.
	Stopping <-chan struct{}
}

type server struct {
	Config
	streams   streams
	overviews feed
}

// New returns the service's handler.
func New(cfg Config) *echo.Echo {
	s := &server{Config: cfg, streams: streams{byView: map[view]*sharedFeed{}}}
	s.overviews = feed{take: s.takeOverview, changes: cfg.Gate.Changes}
	e := echo.New()
	e.HTTPErrorHandler = writeError
	e.Pre(s.guardBrowsers, trimSlash)

	getOrHead := []string{http.MethodGet, http.MethodHead}
	e.POST("/v1/acquire", s.member(s.poll((*redisgate.Gate).Acquire)))
	e.POST("/v1/renew", s.member(s.poll((*redisgate.Gate).Renew)))
	e.POST("/v1/release", s.member(s.release))
	e.PATCH("/v1/pools/:name", s.admin(s.setPool))
	e.DELETE("/v1/pools/:name", s.admin(s.removePool))
	e.POST("/v1/evict", s.admin(s.evict))
	e.Match(getOrHead, "/v1/me", s.member(s.me))
	e.Match(getOrHead, "/v1/clients", s.member(s.clients))
	e.Match(getOrHead, "/v1/usage", s.member(s.usage))
	e.GET("/v1/events", s.member(s.events))
	e.Match(getOrHead, "/v1/overview", s.member(s.overview))
	e.Match(getOrHead, "/slots", s.member(s.slots))
	e.Match(getOrHead, "/metrics", s.member(s.metrics))
	e.Match(getOrHead, "/", s.member(dashboard))
	e.Match(getOrHead, "/assets/:name", s.member(dashboard))

	e.Match(getOrHead, "/healthz", healthy)
	e.Match(getOrHead, "/readyz", s.ready)
	e.Match(getOrHead, "/openapi.yaml", openAPI)
	e.Match(getOrHead, "/plugin.tgz", pluginPackage)
	e.Match(getOrHead, "/plugin-:file", pluginPackage)
	return e
}

// trimSlash forgives the slashes that come of joining a base URL and a path. It leaves dots
// alone, since a pool may be named "..".
func trimSlash(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		u := c.Request().URL
		u.Path = "/" + strings.Join(strings.FieldsFunc(u.Path, func(r rune) bool { return r == '/' }), "/")
		return next(c)
	}
}

func healthy(c echo.Context) error { return c.String(http.StatusOK, "ok\n") }

// ready needs no token, so it keeps Redis's address to itself.
func (s *server) ready(c echo.Context) error {
	if s.Gate.Ready(c.Request().Context()) != nil {
		return wire.Errorf(wire.RedisUnreachable, "capsvc cannot use Redis to grant; its log says why")
	}
	return healthy(c)
}

var statusOf = map[string]int{
	wire.BadRequest:       http.StatusBadRequest,
	wire.Unauthorized:     http.StatusUnauthorized,
	wire.Forbidden:        http.StatusForbidden,
	wire.NotFound:         http.StatusNotFound,
	wire.MethodNotAllowed: http.StatusMethodNotAllowed,
	wire.Conflict:         http.StatusConflict,
	wire.TooLarge:         http.StatusRequestEntityTooLarge,
	wire.Limit:            http.StatusTooManyRequests,
	wire.Internal:         http.StatusInternalServerError,
	wire.RedisUnreachable: http.StatusServiceUnavailable,
	wire.RedisFull:        http.StatusServiceUnavailable,
}

func writeError(err error, c echo.Context) {
	if errors.Is(err, context.Canceled) || c.Response().Committed {
		panic(http.ErrAbortHandler) // the caller has gone; an empty 200 must not reach a half-closed one
	}
	var refusal *wire.Error
	switch {
	case errors.As(err, &refusal):
	case errors.Is(err, echo.ErrNotFound):
		refusal = wire.Errorf(wire.NotFound, "there is no such path; /openapi.yaml lists them")
	case errors.Is(err, echo.ErrMethodNotAllowed):
		refusal = wire.Errorf(wire.MethodNotAllowed, "this path takes another method: %s", c.Response().Header().Get(echo.HeaderAllow))
	default:
		slog.Error("a request failed", "route", c.Path(), "error", err)
		refusal = wire.Errorf(wire.Internal, "capsvc failed; its log says why")
	}
	if refusal.Code == wire.Unauthorized {
		c.Response().Header().Set(echo.HeaderWWWAuthenticate, `Basic realm="capsvc: any user name, and your token as the password"`)
	}
	if refusal.Code == wire.RedisUnreachable {
		// Behind a balancer of connections, a holder would otherwise keep calling this replica until its lease lapsed.
		c.Response().Header().Set(echo.HeaderConnection, "close")
	}
	_ = c.JSON(statusOf[refusal.Code], refusal)
}
