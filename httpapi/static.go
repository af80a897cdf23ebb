package httpapi

import (
	"cmp"
	"embed"
	"mime"
	"net/http"
	"path"

	"github.com/labstack/echo/v4"

	"capsvc/plugin"
)

//go:embed dashboard
var dashboardFiles embed.FS

//go:embed openapi.yaml
var openAPIText []byte

func dashboard(c echo.Context, _ identity) error {
	name := cmp.Or(c.Param("name"), "index.html")
	file, err := dashboardFiles.ReadFile("dashboard/" + name)
	if err != nil {
		return echo.ErrNotFound
	}
	header := c.Response().Header()
	header.Set(echo.HeaderContentSecurityPolicy, "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'")
	header.Set(echo.HeaderXContentTypeOptions, "nosniff")
	header.Set(echo.HeaderCacheControl, "no-cache")
	return c.Blob(http.StatusOK, mime.TypeByExtension(path.Ext(name)), file)
}

func openAPI(c echo.Context) error { return c.Blob(http.StatusOK, "application/yaml", openAPIText) }

// pluginPackage serves the present package under any version's name: opencode would
// skip a plugin that it cannot fetch, and run uncapped.
func pluginPackage(c echo.Context) error {
	if path.Ext(c.Request().URL.Path) != ".tgz" {
		return echo.ErrNotFound
	}
	return c.Blob(http.StatusOK, "application/gzip", plugin.Tarball())
}
