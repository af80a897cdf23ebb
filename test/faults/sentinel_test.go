package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"capsvc/internal/redistest"
)

// startSentinel watches a primary under the name "main". The password, if any, is both's.
func startSentinel(t *testing.T, primaryAddr, password string) *store {
	config := fmt.Sprintf(`sentinel monitor main 127.0.0.1 %s 2
sentinel down-after-milliseconds main 2000
sentinel failover-timeout main 5000
`, portOf(primaryAddr))
	if password != "" {
		config += fmt.Sprintf("requirepass %[1]q\nsentinel auth-pass main %[1]q\n", password)
	}
	file, port := filepath.Join(t.TempDir(), "sentinel.conf"), redistest.FreePort(t)
	must(t, os.WriteFile(file, []byte(config), 0o600))
	return manage(t, redistest.StartOn(t, port, file, "--sentinel", "--port", strconv.Itoa(port)), password)
}

// A watched is a primary and its replica under three Sentinels, all with one password.
type watched struct {
	primary, standby *store
	sentinels        []*store
}

func startWatched(t *testing.T) *watched {
	start := func() *store {
		return manage(t, redistest.Start(t, "--requirepass", password, "--masterauth", password, "--repl-diskless-sync-delay", "0"), password)
	}
	w := &watched{primary: start(), standby: start()}
	w.standby.follow(w.primary.Addr)
	for range 3 {
		w.sentinels = append(w.sentinels, startSentinel(t, w.primary.Addr, password))
	}
	for _, s := range w.sentinels {
		redistest.Until(t, "the Sentinels know each other and the standby", func() bool {
			return len(s.do("sentinel", "sentinels", "main").([]any)) == 2 && len(s.do("sentinel", "replicas", "main").([]any)) == 1
		})
	}
	return w
}

// url names only the first Sentinel, so that is the one in use, and the others are discovered.
func (w *watched) url(user string) string {
	return "redis://" + user + ":" + escapedPassword + "@" + w.sentinels[0].Addr + "?master_name=main"
}

func TestSentinelFailoverKeepsTheCapAndTheOrder(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(*watched){
		"primary killed": func(w *watched) { w.primary.Kill() },
		"primary frozen with the Sentinel in use": func(w *watched) {
			w.primary.freeze()
			w.sentinels[0].freeze()
		},
		"ordered while the primary lives": func(w *watched) {
			redistest.Until(w.primary.t, "the Sentinel takes the order", func() bool {
				return w.sentinels[0].client.Do(w.primary.t.Context(), "sentinel", "failover", "main").Err() == nil
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := startWatched(t)
			s := startTeam(t, "--redis", w.url("")).fill("p")
			fail(w)
			s.until("capsvc uses the new primary", w.standby.runsScripts)
			s.carriesOn()
			s.keepsThePassword()
		})
	}
}

func TestSentinelFailoverToAReplicaThatMissedTheLastGrant(t *testing.T) {
	t.Parallel()
	w := startWatched(t)
	s := startTeam(t, "--redis", w.url("")).fillAfter("p", func() { w.standby.fallBehind(w.primary) })
	w.standby.missedAGrant("p")
	w.primary.Kill()
	s.carriesOn()
}

func TestTheDocumentedACLsAreEnoughForAFailover(t *testing.T) {
	t.Parallel()
	w := startWatched(t)
	w.primary.allow("On every server")
	w.standby.allow("On every server")
	for _, sentinel := range w.sentinels {
		sentinel.allow("On Sentinels")
	}
	s := startTeam(t, "--redis", w.url("capsvc")).fill("p")
	w.primary.Kill()
	s.carriesOn()
	for _, server := range append(w.sentinels, w.standby) {
		server.deniedNothing()
	}
}

func TestThePrimaryCanHaveOtherCredentialsThanTheSentinels(t *testing.T) {
	t.Parallel()
	w := startWatched(t)
	w.primary.do("acl", "setuser", "other", "on", ">another", "~*", "&*", "+@all")
	startTeam(t, "--redis", w.url("")+"&username=other&password=another").fill("p").carriesOn()
}
