//go:build unix

package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"capsvc/internal/redistest"
	"capsvc/wire"
)

func TestOnlyAnExplicitHeldIsAGrant(t *testing.T) {
	for name, answer := range map[string]struct {
		status int
		body   string
	}{
		"an empty 200":    {200, ""},
		"a login page":    {200, "<html>"},
		"other JSON":      {200, `{"ok":true}`},
		"a proxy's 404":   {404, "no backend"},
		"a redirect":      {302, ""},
		"a limit":         {429, `{"error":"limit","message":"too many"}`},
		"a gateway's 401": {401, "<html>Authorization Required</html>"},
		"a gateway's 403": {403, `{"error":"Forbidden","message":"Access Denied"}`},
		"a gateway's 429": {429, "<html>Too Many Requests</html>"},
		"a 202 of held":   {202, `{"state":"held","lease_ms":30000}`},
		"a 500 of held":   {500, `{"state":"held","lease_ms":30000}`},
	} {
		t.Run(name, func(t *testing.T) {
			var asked atomic.Int32
			service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				asked.Add(1)
				w.Header().Set("Location", "/login")
				w.WriteHeader(answer.status)
				_, _ = io.WriteString(w, answer.body)
			}))
			t.Cleanup(service.Close)
			f := fixtureAt(t, service.URL)
			job := f.run("echo > ran").says("waiting: ")
			f.until("it asks again", func() bool { return asked.Load() > 1 })
			f.equal(f.file("ran"), "")
			f.must(job.Process.Kill())
		})
	}
}

func TestAWaiterStartsOnceTheServiceIsThere(t *testing.T) {
	f := newFixture(t)
	f.service.Kill()
	f.run("true", "--timeout", "200ms").exits(124)
	job := f.run("true").says("cannot reach")
	f.serveAgain()
	job.exits(0)
}

func TestACommandCarriesOnThroughAnOutageAndIsCountedAgain(t *testing.T) {
	f := newFixture(t)
	job := f.run("echo > up; " + await("go") + "; exit 4")
	f.untilFile("up")
	id := f.pool().Holders[0].ID
	f.service.Kill()
	job.says("carries on")
	f.serveAgain()
	job.says("counted again")
	f.equal(f.pool().Holders[0].ID, id)

	f.service.Kill()
	f.write("go", "")
	job.exits(4)
}

func TestWaitersKeepTheirOrderWhenRedisForgetsThem(t *testing.T) {
	redis := redistest.Start(t)
	f := newFixture(t, "--redis", redis.URL(), "--recovery", "5s")
	f.acquire(wire.Ticket{ID: "other"})
	var jobs []*process
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		jobs = append(jobs, f.run("printf "+name+" >> order").says("position"))
	}
	redis.Kill()
	for _, job := range jobs {
		job.says("Redis")
	}
	redis.Restart()
	for _, job := range jobs {
		job.exits(0)
	}
	f.equal(f.file("order"), "abcde")
}
