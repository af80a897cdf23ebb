package httpapi

import (
	"encoding/json"
	"net/http/httptest"
	"strings"
	"testing"

	"capsvc/redisgate"
	"capsvc/wire"
)

// Whatever a body holds, it is served or refused with a reason, and the pool stays readable.
func FuzzBodies(f *testing.F) {
	f.Add(uint8(0), `{"pool":"p","id":"a","user":"u","model":"m","label":"l","user_cap":1,"place":5}`)
	f.Add(uint8(1), `{"pool":"p","id":"a\tb","label":"\n"}`)
	f.Add(uint8(2), `{"pool":"p","id":"a"}`)
	f.Add(uint8(3), `{"pool":"p","user":"u"}`)
	f.Add(uint8(4), `{"cap":2,"models":{"1":1,"m":null},"order":"fair","paused":null}`)
	routes := [][2]string{{"POST", "acquire"}, {"POST", "renew"}, {"POST", "release"}, {"POST", "evict"}, {"PATCH", "pools/p"}}
	h := handler(f, redisgate.Embedded, nil)
	f.Fuzz(func(t *testing.T, n uint8, body string) {
		if strings.Contains(strings.ToLower(body), "wait_ms") {
			t.Skip("it would park")
		}
		route, answer, listing := routes[int(n)%len(routes)], httptest.NewRecorder(), httptest.NewRecorder()
		h.ServeHTTP(answer, httptest.NewRequest(route[0], "http://localhost/v1/"+route[1], strings.NewReader(body)))
		if answer.Code >= 500 || !json.Valid(answer.Body.Bytes()) {
			t.Fatalf("%d %s", answer.Code, answer.Body)
		}
		h.ServeHTTP(listing, httptest.NewRequest("GET", "http://localhost/slots?pool=p", nil))
		var slots wire.Slots
		if err := json.Unmarshal(listing.Body.Bytes(), &slots); err != nil || listing.Code != 200 {
			t.Fatalf("%d %s", listing.Code, listing.Body)
		}
		for _, p := range slots.Pools {
			if len(p.Holders) != min(p.Held, 100) || len(p.Queue) != min(p.Waiting, 100) {
				t.Fatalf("the lists disagree with the counts: %+v", p)
			}
		}
	})
}
