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
	d := newDesk(t, "--pool", "p=2", "--pool", "p/glm-5=1")
	d.capsvc("status").exits(0)
	longID := strings.Repeat("0123456789", 12)
	d.take(wire.Ticket{ID: "done", User: "dev4"})
	d.give("done")
	d.take(wire.Ticket{ID: longID, User: "dev1", Model: "glm-5", Label: "shop/explore"})
	d.take(wire.Ticket{ID: "w1", User: "dev2", Model: "glm-5"})
	d.take(wire.Ticket{ID: "w2", User: "dev1", UserCap: 1})
	d.capsvc("status").exits(0).prints("p: 1 of 2 held, 2 waiting", "cap 2 (flag)", "model glm-5: cap 1 (flag)", longID, "shop/explore",
		"the model is at its cap", "the user is at their cap", "released", "capsvc evict")
	d.capsvc("status", "--pool", "P", "--limit", "1").exits(0).prints("and 1 more waiting")

	var slots wire.Slots
	d.must(json.Unmarshal([]byte(d.file(d.capsvc("status", "p", "--json").exits(0).out)), &slots))
	d.equal(slots.Pools[0].Queue[1].Reason, wire.UserCap)
}

func TestStatusShortensThePastOfSeveralPools(t *testing.T) {
	d := newDesk(t)
	for _, id := range []string{"oldest", "b", "c", "d", "e"} {
		d.take(wire.Ticket{ID: id})
		d.give(id)
	}
	d.capsvc("pause", "q").exits(0)
	d.capsvc("status").exits(0).prints("and 2 more finished")
	d.capsvc("status", "p").exits(0).prints("oldest")
}

func TestStatusKeepsUsersTextAsText(t *testing.T) {
	hostile := wire.Entry{ID: "a\tb", User: "\x1b[2Jann\u009b", Label: "gpj.\u202eexe\nfake row 日本語"}
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(wire.Slots{Pools: []wire.Pool{{Name: "p\r", Holders: []wire.Entry{hostile}}}})
	}))
	t.Cleanup(service.Close)
	deskAt(t, service.URL).capsvc("status").exits(0).prints(`p\r:`, `a\tb`, `\x1b[2Jann\u009b`, `gpj.\u202eexe\nfake row 日本語`)
}

func TestWatchFollowsChangesAcrossARestart(t *testing.T) {
	d := newDesk(t)
	table, lines := d.capsvc("status", "--watch"), d.capsvc("status", "--watch", "--json")
	d.take(wire.Ticket{ID: "before"})
	table.prints("before")
	lines.prints(`"id":"before"`)
	d.service.Kill()
	table.says("trying again")
	d.serveAgain()
	d.take(wire.Ticket{ID: "after"})
	table.prints("after")
	lines.prints(`"id":"after"`)
}

func TestSetStoresSettingsAndDefaultTakesThemBack(t *testing.T) {
	d := newDesk(t, "--pool", "p/a=3")
	d.capsvc("set", "p", "--cap", "5", "--order", "Fair", "--model", "a=1", "--model", "org/b=2").exits(0).
		prints("cap 5 (stored), order fair (stored)", "model a: cap 1 (stored)", "model org/b: cap 2 (stored)")
	d.capsvc("set", "--pool", "p", "--cap", "default", "--model", "a=default").exits(0).
		prints("cap 1 (flag), order fair (stored)", "model a: cap 3 (flag)", "model org/b: cap 2 (stored)")
	d.capsvc("set", "p", "--reset").exits(0).prints("order fifo (flag)")
	d.equal(len(d.pool().Models), 1)
}

func TestAPausedPoolStartsNothingUntilResumed(t *testing.T) {
	d := newDesk(t)
	d.capsvc("pause", "p").exits(0).prints("PAUSED")
	job := d.run("echo > ran").says("the pool is paused")
	d.equal(d.file("ran"), "")
	d.capsvc("resume", "p").exits(0)
	job.exits(0)
	d.equal(d.file("ran"), "\n")
}

func TestEvictEndsATicketOrAUser(t *testing.T) {
	d := newDesk(t)
	for i, user := range []string{"dev1", "dev2", "dev2", "dev3"} {
		d.take(wire.Ticket{ID: fmt.Sprint(i), User: user})
	}
	d.capsvc("evict", "p", "0").exits(0).prints("evicted 1")
	d.capsvc("evict", "p", "--user", "dev2").exits(0).prints("evicted 2")
	d.capsvc("evict", "--pool", "p", "--id", "0").exits(1).says("no such ticket")
	d.equal(d.pool().Holders[0].User, "dev3")
}

func TestMistakenArgumentsNameTheFix(t *testing.T) {
	d := newDesk(t)
	for line, fix := range map[string]string{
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
		d.capsvc(strings.Fields(line)...).exits(2).says(fix)
	}
	d.capsvc("set", "p", "--order", "lifo").exits(1).says("fifo or fair")
	d.capsvc("pause", "p/glm").exits(1).says(`"/"`)
	d.capsvc("status", "--watch", "--limit", "-1").exits(1).says("limit")
	d.capsvc("status", "--url", "localhost:7420").exits(1).says("http://")
	d.capsvc("status", "--url", d.url+"/wrong").exits(1).says("CAPSVC_URL")
	d.service.Kill()
	d.capsvc("status").exits(1).says("cannot reach", "CAPSVC_URL")
}

func TestURLAndTokenWorkAsPeopleTypeThem(t *testing.T) {
	const token = "secret-0123456789abcdef"
	d := newDesk(t, "--token", token)
	target, err := url.Parse(d.url)
	d.must(err)
	proxy := httptest.NewServer(http.StripPrefix("/team/caps", httputil.NewSingleHostReverseProxy(target)))
	defer proxy.Close()
	d.url = " " + proxy.URL + "/team/caps/\r\n"

	d.capsvc("status").exits(1).says("set CAPSVC_TOKEN")
	d.env = []string{"CAPSVC_TOKEN=wrong-" + token}
	for _, p := range []*process{d.capsvc("status", "--watch").exits(1), d.run("echo > ran").exits(125), d.capsvc("run", "--help").exits(0)} {
		if text := d.file(p.out) + d.file(p.err); strings.Contains(text, token) || !strings.Contains(text, "TOKEN") {
			t.Errorf("%q should name the setting and not the token: %s", p.Args[1:], text)
		}
	}
	d.equal(d.file("ran"), "")
	d.capsvc("pause", "odd name?#%", "--token", token).exits(0).prints("odd name?#%: ")
	d.env = []string{"CAPSVC_TOKEN= " + token + "\r\n"}
	d.run("true").exits(0)
}
