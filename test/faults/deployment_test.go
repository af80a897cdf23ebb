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

// A deployment is some capsvc replicas and the clients that use them.
type deployment struct {
	t          *testing.T
	replicas   []*replica
	http       *http.Client
	background sync.WaitGroup
}

// A replica keeps its address when it is started again.
type replica struct {
	*harness.Service
	t    *testing.T
	addr string
	args []string
	env  []string
}

func newDeployment(t *testing.T) *deployment {
	d := &deployment{t: t, http: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}}
	t.Cleanup(d.background.Wait)
	return d
}

// deploy starts two replicas with the same flags.
func deploy(t *testing.T, args ...string) *deployment {
	d := newDeployment(t)
	d.addReplica(nil, args...)
	d.addReplica(nil, args...)
	return d
}

func (d *deployment) addReplica(env []string, args ...string) {
	r := &replica{t: d.t, addr: fmt.Sprint("127.0.0.1:", redistest.FreePort(d.t)), args: args, env: env}
	r.start()
	d.replicas = append(d.replicas, r)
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

// call gives the status and the body, or 0 and the error's text.
func (d *deployment) call(ctx context.Context, r *replica, method, path string, body any) (int, []byte) {
	var encoded []byte
	if body != nil {
		encoded, _ = json.Marshal(body)
	}
	request, _ := http.NewRequestWithContext(ctx, method, "http://"+r.addr+path, bytes.NewReader(encoded))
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

// until waits for a condition for up to a minute, and ends a test that has failed.
func (d *deployment) until(what string, holds func() bool) {
	d.t.Helper()
	for deadline := time.Now().Add(time.Minute); !d.t.Failed(); time.Sleep(25 * time.Millisecond) {
		if holds() {
			return
		}
		if time.Now().After(deadline) {
			d.t.Errorf("gave up waiting until %s", what)
		}
	}
	for _, r := range d.replicas {
		ctx, cancel := context.WithTimeout(d.t.Context(), 3*time.Second)
		_, slots := d.call(ctx, r, http.MethodGet, "/slots?format=text&limit=12", nil)
		cancel()
		log := r.Log()
		d.t.Logf("replica %s:\n%s\n%s", r.addr, slots, log[max(0, len(log)-1500):])
	}
	d.t.FailNow()
}
