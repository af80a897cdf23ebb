package httpapi

import (
	"cmp"
	"encoding/json"
	"log/slog"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"capsvc/wire"
)

// This file has the routes that only an admin may call. The log says who did what.

func poolInPath(c echo.Context) string { return strings.TrimPrefix(c.Request().URL.Path, "/v1/pools/") }

func (s *server) setPool(c echo.Context, who identity) error {
	var changes wire.Settings
	if err := readBody(c, &changes); err != nil {
		return err
	}
	pool, err := s.Gate.Set(c.Request().Context(), poolInPath(c), changes)
	if err != nil {
		return err
	}
	text, _ := json.Marshal(changes) // it was JSON a moment ago
	s.logAct(c, who, "changed settings", "pool", pool.Name, "to", string(text))
	return c.JSON(http.StatusOK, pool)
}

func (s *server) removePool(c echo.Context, who identity) error {
	pool := wire.FoldName(poolInPath(c))
	if err := s.Gate.Remove(c.Request().Context(), pool); err != nil {
		return err
	}
	s.logAct(c, who, "removed a pool", "pool", pool)
	return c.JSON(http.StatusOK, wire.Removal{Removed: pool})
}

func (s *server) evict(c echo.Context, who identity) error {
	var e wire.Eviction
	if err := readBody(c, &e); err != nil {
		return err
	}
	evicted, user, err := s.Gate.Evict(c.Request().Context(), e)
	if evicted > 0 && !e.DryRun {
		s.logAct(c, who, "evicted", "pool", wire.FoldName(e.Pool), "user", user, "id", cmp.Or(e.ID, "all"), "tickets", evicted)
	}
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, wire.Evictions{Evicted: evicted})
}

// logAct names the admin as far as the service knows them: only a tokens file proves a name.
func (s *server) logAct(c echo.Context, who identity, act string, details ...any) {
	unnamed := "(the shared token)"
	if s.Tokens == nil {
		unnamed = "(no token)"
	}
	slog.Info(act, append([]any{"by", cmp.Or(who.user, unnamed), "from", c.Request().RemoteAddr}, details...)...)
}
