package httpapi

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"capsvc/redisgate"
	"capsvc/usage"
	"capsvc/wire"
)

// This file has the routes that look back: who has called, and what the pools were used for.

// maxVersion is in bytes. With the few programs, it keeps an entry in the list of clients short.
const maxVersion = 32

func (s *server) noteClient(c echo.Context, user string) {
	program, version, _ := strings.Cut(c.Request().Header.Get(wire.ClientHeader), "/")
	if !slices.Contains([]string{wire.Opencode, wire.Proxy, wire.Run}, program) || len(version) > maxVersion {
		program, version = wire.OtherProgram, ""
	}
	s.Gate.NoteClient(wire.Client{User: cmp.Or(user, redisgate.Anonymous), Program: program, Version: version})
}

func (s *server) clients(c echo.Context, _ identity) error {
	clients, err := s.Gate.Clients(c.Request().Context())
	if err != nil {
		return err
	}
	seen := map[string]bool{}
	for _, client := range clients {
		seen[client.User] = true
	}
	unseen := slices.DeleteFunc(s.Tokens.users(), func(user string) bool { return seen[user] })
	return c.JSON(http.StatusOK, wire.Clients{Clients: clients, Unseen: unseen})
}

func (s *server) usage(c echo.Context, _ identity) error {
	since, err := usage.ParseSince(c.QueryParam("since"))
	if err != nil {
		return err
	}
	totalsOnly, _ := strconv.ParseBool(c.QueryParam("totals"))
	report, err := s.Gate.Usage(c.Request().Context(), strings.TrimSpace(c.QueryParam("pool")), since, totalsOnly)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, report)
}
