package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strconv"

	"capsvc/wire"
)

// call goes straight to a replica, through no link. It gives the status and the body, or 0 and the error's text.
func (d *deployment) call(ctx context.Context, r *replica, method, path string, body any) (int, []byte) {
	var encoded []byte
	if body != nil {
		encoded, _ = json.Marshal(body)
	}
	request, _ := http.NewRequestWithContext(ctx, method, "http://"+r.addr+path, bytes.NewReader(encoded))
	if d.token != "" {
		request.Header.Set("Authorization", "Bearer "+d.token)
	}
	response, err := d.http.Do(request)
	if err != nil {
		return 0, []byte(err.Error())
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, []byte(err.Error())
	}
	return response.StatusCode, answer
}

func (d *deployment) get(r *replica, path string) (int, []byte) {
	return d.call(d.t.Context(), r, http.MethodGet, path, nil)
}

func (d *deployment) post(r *replica, path string, body any) (int, []byte) {
	return d.call(d.t.Context(), r, http.MethodPost, path, body)
}

// wantStatus posts a call that must be answered with a certain status.
func (d *deployment) wantStatus(want int, r *replica, path string, body any) {
	d.t.Helper()
	if code, answer := d.post(r, path, body); code != want {
		d.t.Fatalf("%s of %+v got %d %s", path, body, code, answer)
	}
}

// set stores settings of a pool.
func (d *deployment) set(r *replica, pool string, settings map[string]any) {
	d.t.Helper()
	if code, answer := d.call(d.t.Context(), r, http.MethodPatch, "/v1/pools/"+pool, settings); code != http.StatusOK {
		d.t.Fatalf("setting %v got %d %s", settings, code, answer)
	}
}

// listing is a replica's view of a pool, or the zero Pool if it has none.
func (d *deployment) listing(r *replica, name string) wire.Pool {
	var slots wire.Slots
	if _, body := d.get(r, "/slots?pool="+name); json.Unmarshal(body, &slots) != nil || len(slots.Pools) == 0 {
		return wire.Pool{}
	}
	return slots.Pools[0]
}

func (d *deployment) metric(r *replica, name string) float64 {
	d.t.Helper()
	_, body := d.get(r, "/metrics")
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(name) + ` (.*)$`).FindSubmatch(body)
	if match == nil {
		d.t.Fatalf("/metrics has no %s: %.200s", name, body)
	}
	value, err := strconv.ParseFloat(string(match[1]), 64)
	must(d.t, err)
	return value
}
