//go:build unix

package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"capsvc/wire"
)

func TestStatusSaysWhoHoldsWhoWaitsAndWhy(t *testing.T) {
	f := newFixture(t, "--pool", "p=2", "--pool", "p/glm-5=1")
	f.capsvc("status").exits(0)
	longID := strings.Repeat("0123456789", 12)
	f.acquire(wire.Ticket{ID: "done", User: "dev4"})
	f.release("done")
	f.acquire(wire.Ticket{ID: longID, User: "dev1", Model: "glm-5", Label: "shop/explore"})
	f.acquire(wire.Ticket{ID: "w1", User: "dev2", Model: "glm-5"})
	f.acquire(wire.Ticket{ID: "w2", User: "dev1", UserCap: 1})
	f.capsvc("status").exits(0).prints("p: 1 of 2 held, 2 waiting", "cap 2 (flag)", "model glm-5: cap 1 (flag)", longID, "shop/explore",
		"the model is at its cap", "the user is at their cap", "released", "capsvc evict")
	f.capsvc("status", "--pool", "P", "--limit", "1").exits(0).prints("and 1 more waiting")

	var slots wire.Slots
	f.must(json.Unmarshal([]byte(f.file(f.capsvc("status", "p", "--json").exits(0).out)), &slots))
	f.equal(slots.Pools[0].Queue[1].Reason, wire.UserCap)
}

func TestStatusShortensThePastOfSeveralPools(t *testing.T) {
	f := newFixture(t)
	for _, id := range []string{"oldest", "b", "c", "d", "e"} {
		f.acquire(wire.Ticket{ID: id})
		f.release(id)
	}
	f.capsvc("pause", "q").exits(0)
	f.capsvc("status").exits(0).prints("and 2 more finished")
	f.capsvc("status", "p").exits(0).prints("oldest")
}

func TestStatusKeepsUsersTextAsText(t *testing.T) {
	hostile := wire.Entry{ID: "a\tb", User: "\x1b[2Jann\u009b", Label: "gpj.\u202eexe\nfake row 日本語"}
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(wire.Slots{Pools: []wire.Pool{{Name: "p\r", Holders: []wire.Entry{hostile}}}})
	}))
	t.Cleanup(service.Close)
	fixtureAt(t, service.URL).capsvc("status").exits(0).prints(`p\r:`, `a\tb`, `\x1b[2Jann\u009b`, `gpj.\u202eexe\nfake row 日本語`)
}

func TestWatchFollowsChangesAcrossARestart(t *testing.T) {
	f := newFixture(t)
	table, lines := f.capsvc("status", "--watch"), f.capsvc("status", "--watch", "--json")
	f.acquire(wire.Ticket{ID: "before"})
	table.prints("before")
	lines.prints(`"id":"before"`)
	f.service.Kill()
	table.says("trying again")
	f.serveAgain()
	f.acquire(wire.Ticket{ID: "after"})
	table.prints("after")
	lines.prints(`"id":"after"`)
}

func TestSetStoresSettingsAndDefaultTakesThemBack(t *testing.T) {
	f := newFixture(t, "--pool", "p/a=3")
	f.capsvc("set", "p", "--cap", "5", "--order", "Fair", "--model", "a=1", "--model", "org/b=2").exits(0).
		prints("cap 5 (stored), order fair (stored)", "model a: cap 1 (stored)", "model org/b: cap 2 (stored)")
	f.capsvc("set", "--pool", "p", "--cap", "default", "--model", "a=default").exits(0).
		prints("cap 1 (flag), order fair (stored)", "model a: cap 3 (flag)", "model org/b: cap 2 (stored)")
	f.capsvc("set", "p", "--reset").exits(0).prints("order fifo (flag)")
	f.equal(len(f.pool().Models), 1)
}

func TestSetChangesHowAPoolIsShared(t *testing.T) {
	f := newFixture(t, "--rate", "5/s")
	f.capsvc("set", "p", "--per", "Request", "--user-cap", "3", "--rate", "30 rpm", "--adapt", "off").exits(0).
		prints("order fair (flag), per request (stored)", "user cap 3 (stored), rate 30/m (stored), adapt off (stored)")
	f.capsvc("set", "p", "--rate", "none").exits(0).prints("rate none (stored)")
	f.capsvc("set", "p", "--rate", "30").exits(1).says("needs a unit")
	f.capsvc("set", "p", "--reset").exits(0).prints("per subagent (flag)", "user cap 100 (flag), rate 5/s (flag), adapt on (flag)")
}

func TestStatusSaysWhatHasBeenLearnedAndWhoGoesFirst(t *testing.T) {
	f := newFixture(t, "--cap", "8")
	for _, id := range []string{"a", "b"} {
		response, err := http.Post(f.url+"/v1/release", "",
			strings.NewReader(`{"pool":"p","id":"`+id+`","model":"glm-5","throttled":true,"retry_after_ms":60000}`))
		f.must(err)
		f.must(response.Body.Close())
	}
	f.acquire(wire.Ticket{ID: "prompt", Model: "glm-5", Priority: wire.High})
	f.capsvc("status").exits(0).prints("model glm-5: the provider refused above 4 at once (cap 8); cooling down for", "high      glm-5: cooling down for")
}

func TestAPausedPoolStartsNothingUntilResumed(t *testing.T) {
	f := newFixture(t)
	f.capsvc("pause", "p").exits(0).prints("PAUSED")
	job := f.run("echo > ran").says("the pool is paused")
	f.equal(f.file("ran"), "")
	f.capsvc("resume", "p").exits(0)
	job.exits(0)
	f.equal(f.file("ran"), "\n")
}

func TestEvictEndsATicketOrAUser(t *testing.T) {
	f := newFixture(t)
	for i, user := range []string{"dev1", "dev2", "dev2", "dev3"} {
		f.acquire(wire.Ticket{ID: fmt.Sprint(i), User: user})
	}
	f.capsvc("evict", "p", "0").exits(0).prints("evicted 1")
	f.capsvc("evict", "p", "--user", "dev2").exits(0).prints("evicted 2")
	f.capsvc("evict", "--pool", "p", "--id", "0").exits(1).says("no such ticket")
	f.equal(f.pool().Holders[0].User, "dev3")
}

func TestMistakenArgumentsNameTheFix(t *testing.T) {
	f := newFixture(t)
	for args, fix := range map[string]string{
		"set p":                              "--cap",
		"set --cap 2":                        "name a pool",
		"set p --cap 0":                      "capsvc pause",
		"set p --cap 2 --reset":              "or else --reset",
		"set p --model glm":                  "NAME=N",
		"pause p q":                          `"q"`,
		"evict p":                            "--user",
		"evict p id --user dev1":             "--user",
		"run true":                           "--pool",
		"run --pool p":                       "COMMAND",
		"run --pool p --timeout 30 -- true":  "30s",
		"run --pool p --timeout -1s -- true": "negative",
	} {
		f.capsvc(strings.Fields(args)...).exits(2).says(fix)
	}
	f.capsvc("set", "p", "--order", "lifo").exits(1).says("fifo or fair")
	f.capsvc("pause", "p/glm").exits(1).says(`"/"`)
	f.capsvc("status", "--watch", "--limit", "-1").exits(1).says("limit")
	f.capsvc("status", "--url", "localhost:7420").exits(1).says("http://")
	f.capsvc("status", "--url", f.url+"/wrong").exits(1).says("CAPSVC_URL")
	f.service.Kill()
	f.capsvc("status").exits(1).says("cannot reach", "CAPSVC_URL")
}

func TestURLAndTokenWorkAsPeopleTypeThem(t *testing.T) {
	const token = "secret-0123456789abcdef"
	f := newFixture(t, "--token", token)
	target, err := url.Parse(f.url)
	f.must(err)
	proxy := httptest.NewServer(http.StripPrefix("/team/caps", httputil.NewSingleHostReverseProxy(target)))
	defer proxy.Close()
	f.url = " " + proxy.URL + "/team/caps/\r\n"

	f.capsvc("status").exits(1).says("set CAPSVC_TOKEN")
	f.env = []string{"CAPSVC_TOKEN=wrong-" + token}
	for _, p := range []*process{f.capsvc("status", "--watch").exits(1), f.run("echo > ran").exits(125), f.capsvc("run", "--help").exits(0)} {
		if text := f.file(p.out) + f.file(p.err); strings.Contains(text, token) || !strings.Contains(text, "TOKEN") {
			t.Errorf("%q should name the setting and not the token: %s", p.Args[1:], text)
		}
	}
	f.equal(f.file("ran"), "")
	f.capsvc("pause", "odd name?#%", "--token", token).exits(0).prints("odd name?#%: ")
	f.env = []string{"CAPSVC_TOKEN= " + token + "\r\n"}
	f.run("true").exits(0)
}
