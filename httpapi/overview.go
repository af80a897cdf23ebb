package httpapi

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"capsvc/redisgate"
	"capsvc/wire"
)

const (
	// Each pool is listed shortList deep, and the longer ones then share sharedDepth.
	shortList   = 20
	sharedDepth = 4000
	// overviewMaxAge is how old the overview of unchanging pools may get.
	overviewMaxAge = 10 * time.Second
)

// overview serves the snapshot that dashboards poll. They hold no stream, because over
// plain HTTP a browser has six connections to a host for all its tabs.
func (s *server) overview(c echo.Context, _ identity) error {
	latest := s.overviews.latest(overviewMaxAge)
	if latest.err != nil {
		return latest.err
	}
	tag := fmt.Sprintf(`W/"%x"`, latest.takenAt.UnixNano())
	header := c.Response().Header()
	header.Set("ETag", tag)
	header.Set("X-Capsvc-Age-Ms", strconv.FormatInt(time.Since(latest.takenAt).Milliseconds(), 10))
	header.Set(echo.HeaderCacheControl, "no-store")
	switch asked := c.Request().Header; {
	case asked.Get("If-None-Match") == tag:
		return c.NoContent(http.StatusNotModified)
	case strings.Contains(asked.Get(echo.HeaderAcceptEncoding), "gzip"):
		header.Set(echo.HeaderContentEncoding, "gzip")
		return c.JSONBlob(http.StatusOK, latest.gzipped())
	}
	return c.JSONBlob(http.StatusOK, latest.json)
}

// takeOverview lists every pool as deeply as a bounded amount of work allows.
func (s *server) takeOverview(ctx context.Context) (wire.Slots, error) {
	slots, err := s.Gate.Slots(ctx, "", shortList)
	if err != nil {
		return wire.Slots{}, err
	}
	for i, depth := range deeperLists(slots.Pools) {
		// If the pool has just gone or failed, or its name is now an alias, its short listing will do.
		name := slots.Pools[i].Name
		if deeper, _ := s.Gate.Slots(ctx, name, depth); len(deeper.Pools) == 1 && deeper.Pools[0].Name == name {
			slots.Pools[i] = deeper.Pools[0]
		}
	}
	return slots, nil
}

// deeperLists says which pools to list again, by index, and how deep. What a short pool
// leaves of its share goes to the longer ones.
func deeperLists(pools []wire.Pool) map[int]int {
	length := func(i int) int { return max(pools[i].Held, pools[i].Waiting) }
	var cut []int
	for i := range pools {
		if length(i) > shortList {
			cut = append(cut, i)
		}
	}
	slices.SortFunc(cut, func(a, b int) int { return cmp.Compare(length(a), length(b)) })
	depths, left := map[int]int{}, sharedDepth
	for done, i := range cut {
		if depth := min(left/(len(cut)-done), redisgate.MaxListed); depth > shortList {
			depths[i] = depth
			left -= min(depth, length(i))
		}
	}
	return depths
}

func compress(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(data) // a buffer cannot fail
	_ = w.Close()
	return out.Bytes()
}
