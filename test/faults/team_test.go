package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	"capsvc/internal/redistest"
	"capsvc/test/harness"
	"capsvc/wire"
)

// A team is some capsvc replicas and the clients that use them.
type team struct {
	t        *testing.T
	replicas []*replica
	http     *http.Client
	clients  sync.WaitGroup
}

// A replica keeps its address when it is started again.
type replica struct {
	*harness.Service
	t    *testing.T
	addr string
	args []string
	env  []string
}

func newTeam(t *testing.T) *team {
	tm := &team{t: t, http: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}}
	t.Cleanup(tm.clients.Wait)
	return tm
}

// startTeam starts two replicas with the same flags.
func startTeam(t *testing.T, args ...string) *team {
	tm := newTeam(t)
	tm.add(nil, args...)
	tm.add(nil, args...)
	return tm
}

func (tm *team) add(env []string, args ...string) {
	r := &replica{t: tm.t, addr: fmt.Sprint("127.0.0.1:", redistest.FreePort(tm.t)), args: args, env: env}
	r.start()
	tm.replicas = append(tm.replicas, r)
}

func (r *replica) start() {
	cmd := harness.Command(append([]string{"--listen", r.addr}, r.args...)...)
	cmd.Env = append(cmd.Env, r.env...)
	r.Service = harness.StartCommand(r.t, cmd)
}

func (r *replica) restart(signal os.Signal) {
	_ = r.Stop(signal)
	r.start()
}

// request gives the status and the body, or 0 and the error's text.
func (tm *team) request(ctx context.Context, r *replica, method, path string, body any) (int, []byte) {
	var encoded []byte
	if body != nil {
		encoded, _ = json.Marshal(body)
	}
	request, _ := http.NewRequestWithContext(ctx, method, "http://"+r.addr+path, bytes.NewReader(encoded))
	response, err := tm.http.Do(request)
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

func (tm *team) get(r *replica, path string) (int, []byte) {
	return tm.request(tm.t.Context(), r, http.MethodGet, path, nil)
}

func (tm *team) post(r *replica, path string, body any) (int, []byte) {
	return tm.request(tm.t.Context(), r, http.MethodPost, path, body)
}

// pool is a replica's view of a pool, or the zero Pool if it has none.
func (tm *team) pool(r *replica, name string) wire.Pool {
	var slots wire.Slots
	if _, body := tm.get(r, "/slots?pool="+name); json.Unmarshal(body, &slots) != nil || len(slots.Pools) == 0 {
		return wire.Pool{}
	}
	return slots.Pools[0]
}

func (tm *team) metric(r *replica, name string) float64 {
	tm.t.Helper()
	_, body := tm.get(r, "/metrics")
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(name) + ` (.*)$`).FindSubmatch(body)
	if match == nil {
		tm.t.Fatalf("/metrics has no %s: %.200s", name, body)
	}
	value, err := strconv.ParseFloat(string(match[1]), 64)
	must(tm.t, err)
	return value
}

// until waits for a condition for longer than a default lease, and ends a test that has failed.
func (tm *team) until(claim string, holds func() bool) {
	tm.t.Helper()
	for deadline := time.Now().Add(time.Minute); !tm.t.Failed(); time.Sleep(25 * time.Millisecond) {
		if holds() {
			return
		}
		if time.Now().After(deadline) {
			tm.t.Errorf("gave up waiting until %s", claim)
		}
	}
	for _, r := range tm.replicas {
		ctx, cancel := context.WithTimeout(tm.t.Context(), 3*time.Second)
		_, slots := tm.request(ctx, r, http.MethodGet, "/slots?format=text&limit=12", nil)
		cancel()
		log := r.Log()
		tm.t.Logf("replica %s:\n%s\n%s", r.addr, slots, log[max(0, len(log)-1500):])
	}
	tm.t.FailNow()
}
