package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"capsvc/plugin"
	"capsvc/redisgate"
	"capsvc/report"
	"capsvc/wire"
)

// sign puts on a ticket what its token says, and gives whose tickets that token may touch.
func (who identity) sign(t *wire.Ticket) redisgate.Scope {
	if t.User = cmp.Or(who.user, t.User); who.batch {
		t.Priority = wire.Low
	}
	if who.admin {
		return redisgate.AnyTicket
	}
	return redisgate.OwnTickets
}

type longPoll func(*redisgate.Gate, context.Context, wire.Ticket, redisgate.Scope) (wire.Status, error)

var statusOfState = map[string]int{
	wire.Held: http.StatusOK, wire.Waiting: http.StatusAccepted, wire.Released: http.StatusGone, wire.Ended: http.StatusGone,
}

// poll serves acquire or renew.
func (s *server) poll(call longPoll) route {
	return func(c echo.Context, who identity) error {
		var t wire.Ticket
		if err := readBody(c, &t); err != nil {
			return err
		}
		scope := who.sign(&t)
		s.noteClient(c, t.User)
		status, err := call(s.Gate, c.Request().Context(), t, scope)
		if err != nil {
			return err
		}
		return c.JSON(statusOfState[status.State], status)
	}
}

func (s *server) release(c echo.Context, who identity) error {
	var r wire.Release
	if err := readBody(c, &r); err != nil {
		return err
	}
	scope := who.sign(&r.Ticket)
	status, err := s.Gate.Release(c.Request().Context(), r, scope)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, status)
}

func (s *server) me(c echo.Context, who identity) error {
	me := wire.Me{User: who.user, Admin: who.admin, Auth: wire.NoAuth, Version: s.Version, Plugin: PluginPath(), Directory: s.Gate.Directory()}
	if claimed := strings.TrimSpace(c.QueryParam("user")); claimed != "" {
		claimed, err := redisgate.CleanUser(claimed)
		if err != nil {
			return err
		}
		me.User = cmp.Or(who.user, claimed)
	}
	if s.Tokens != nil {
		me.Auth = "token"
	}
	// The dashboard and the command line ask too, and they take no slots.
	if c.Request().Header.Get(wire.ClientHeader) != "" {
		s.noteClient(c, me.User)
	}
	return c.JSON(http.StatusOK, me)
}

// PluginPath is where the plugin's package is served, under a name that changes when it does.
func PluginPath() string { return "/plugin-" + plugin.Hash() + ".tgz" }

// A view is the part of the pools that a snapshot shows.
type view struct {
	pool  string
	limit int
}

func parseView(query url.Values) (view, error) {
	limit, err := strconv.Atoi(cmp.Or(strings.TrimSpace(query.Get("limit")), "100"))
	if err != nil {
		return view{}, wire.Errorf(wire.BadRequest, "limit must be a whole number from 0 to %d", redisgate.MaxListed)
	}
	return view{pool: query.Get("pool"), limit: limit}, nil
}

func (s *server) slots(c echo.Context, _ identity) error {
	format := strings.ToLower(strings.TrimSpace(c.QueryParam("format")))
	if format != "" && format != "json" && format != "text" {
		return wire.Errorf(wire.BadRequest, "format must be json or text")
	}
	v, err := parseView(c.QueryParams())
	if err != nil {
		return err
	}
	slots, err := s.Gate.Slots(c.Request().Context(), v.pool, v.limit)
	if err != nil {
		return err
	}
	c.Response().Header().Set(echo.HeaderXContentTypeOptions, "nosniff")
	if format == "text" {
		c.Response().Header().Set(echo.HeaderContentType, echo.MIMETextPlainCharsetUTF8)
		return report.Write(c.Response(), slots)
	}
	return c.JSONPretty(http.StatusOK, slots, "  ")
}
