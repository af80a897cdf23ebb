package httpapi

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"capsvc/internal/redistest"
	"capsvc/redisgate"
	"capsvc/wire"
)

func TestOverviewListsALongQueueWhole(t *testing.T) {
	s := start(t, redisgate.Embedded, nil)
	for i := range 3 * shortList {
		s.send("POST /v1/acquire", fmt.Sprintf(`{"pool":"p","id":"%d"}`, i))
	}
	for _, encoding := range []string{"", "identity"} { // with none named, Go's client asks for gzip
		var slots wire.Slots
		if err := json.Unmarshal([]byte(s.want(200, "", "GET /v1/overview", "", "Accept-Encoding: "+encoding)), &slots); err != nil {
			t.Fatal(err)
		}
		if got := len(slots.Pools[0].Queue); got != 3*shortList-1 {
			t.Errorf("%d waiters are listed", got)
		}
	}
}

func TestOverviewIsSentAgainOnlyWhenItIsNew(t *testing.T) {
	s := start(t, redisgate.Embedded, nil)
	have := "If-None-Match: nothing"
	redistest.Until(t, "a caller is told that it has the latest", func() bool {
		response := s.open("GET /v1/overview", "", have)
		defer response.Body.Close()
		have = "If-None-Match: " + response.Header.Get("ETag")
		return response.StatusCode == http.StatusNotModified
	})
	s.want(200, "held", "POST /v1/acquire", `{"pool":"p","id":"a"}`)
	redistest.Until(t, "the change is sent", func() bool {
		_, body := s.send("GET /v1/overview", "", have)
		return strings.Contains(body, `"id":"a"`)
	})
}

func TestLongPoolsShareABoundedDepth(t *testing.T) {
	pools := []wire.Pool{{Waiting: 5000}, {Held: shortList}, {Held: 40}, {Waiting: 5000}, {Waiting: 5000}, {Waiting: 5000}, {Waiting: 5000}}
	each := (sharedDepth - 40) / 5
	if diff := cmp.Diff(map[int]int{0: each, 2: sharedDepth / 6, 3: each, 4: each, 5: each, 6: each}, deeperLists(pools)); diff != "" {
		t.Error(diff)
	}
	if got := deeperLists(pools[:1])[0]; got != redisgate.MaxListed {
		t.Errorf("a lone pool is listed %d deep", got)
	}
}
