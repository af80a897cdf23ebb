package httpapi

import (
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"capsvc/wire"
)

// An identity is who a token stands for. With no user, a ticket names its own.
type identity struct {
	user  string
	admin bool
	batch bool // all of this user's tickets have low priority
}

type route func(echo.Context, identity) error

func (s *server) member(next route) echo.HandlerFunc {
	return func(c echo.Context) error {
		who, err := s.identify(c.Request())
		if err != nil {
			return err
		}
		return next(c, who)
	}
}

func (s *server) admin(next route) echo.HandlerFunc {
	return s.member(func(c echo.Context, who identity) error {
		if !who.admin {
			return wire.Errorf(wire.Forbidden, `this needs an admin's token: one whose line in the tokens file has "admin" after the name`)
		}
		return next(c, who)
	})
}

func (s *server) identify(r *http.Request) (identity, error) {
	if s.Tokens == nil {
		return identity{admin: true}, nil
	}
	_, token, _ := r.BasicAuth()
	if scheme, rest, _ := strings.Cut(r.Header.Get(echo.HeaderAuthorization), " "); strings.EqualFold(scheme, "Bearer") {
		token = rest
	}
	if token = strings.TrimSpace(token); token == "" {
		return identity{}, wire.Errorf(wire.Unauthorized, `this capsvc needs a token: set CAPSVC_TOKEN, or send "Authorization: Bearer TOKEN"`)
	}
	who, ok := s.Tokens.lookUp(token)
	if !ok {
		return identity{}, wire.Errorf(wire.Unauthorized, "capsvc does not know this token: check CAPSVC_TOKEN, or ask an admin for a new one")
	}
	return who, nil
}

// guardBrowsers keeps other sites' pages out. A browser sends them a remembered Basic
// password, or needs none on loopback. There a page can also point its own DNS name at
// this machine, which makes it same-origin, so with no token the Host is checked too.
func (s *server) guardBrowsers(next echo.HandlerFunc) echo.HandlerFunc {
	origins := http.NewCrossOriginProtection()
	return func(c echo.Context) error {
		r := c.Request()
		if s.Tokens == nil && !wire.IsLoopback(r.Host) {
			return wire.Errorf(wire.Forbidden, "with no token, capsvc answers only as localhost or 127.0.0.1; start it with --token to use another name")
		}
		if r.Header.Get(echo.HeaderOrigin) != "" {
			r = &http.Request{Method: http.MethodPost, Host: r.Host, URL: r.URL, Header: r.Header} // Check passes any GET
		}
		if origins.Check(r) != nil {
			return wire.Errorf(wire.Forbidden, "capsvc does not answer pages of another origin; use its own dashboard")
		}
		return next(c)
	}
}
