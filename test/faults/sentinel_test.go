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
func startSentinel(t *testing.T, primaryAddr, password string) *redisServer {
	config := fmt.Sprintf(`sentinel monitor main 127.0.0.1 %s 2
sentinel down-after-milliseconds main 2000
sentinel failover-timeout main 5000
`, portOf(primaryAddr))
	if password != "" {
		config += fmt.Sprintf("requirepass %[1]q\nsentinel auth-pass main %[1]q\n", password)
	}
	file, port := filepath.Join(t.TempDir(), "sentinel.conf"), redistest.FreePort(t)
	must(t, os.WriteFile(file, []byte(config), 0o600))
	return connectTo(t, redistest.StartOn(t, port, file, "--sentinel", "--port", strconv.Itoa(port)), password)
}

// A sentinelGroup is a primary and its replica under three Sentinels, all with one password.
type sentinelGroup struct {
	primary, standby *redisServer
	sentinels        []*redisServer
}

func startSentinels(t *testing.T) *sentinelGroup {
	start := func() *redisServer {
		return connectTo(t, redistest.Start(t, "--requirepass", password, "--masterauth", password, "--repl-diskless-sync-delay", "0"), password)
	}
	g := &sentinelGroup{primary: start(), standby: start()}
	g.standby.follow(g.primary.Addr)
	for range 3 {
		g.sentinels = append(g.sentinels, startSentinel(t, g.primary.Addr, password))
	}
	for _, s := range g.sentinels {
		redistest.Until(t, "the Sentinels know each other and the standby", func() bool {
			return len(s.do("sentinel", "sentinels", "main").([]any)) == 2 && len(s.do("sentinel", "replicas", "main").([]any)) == 1
		})
	}
	return g
}

// url names only the first Sentinel, so that is the one in use, and the others are discovered.
func (g *sentinelGroup) url(user string) string {
	return "redis://" + user + ":" + escapedPassword + "@" + g.sentinels[0].Addr + "?master_name=main"
}

func TestSentinelFailoverKeepsTheCapAndTheOrder(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(*sentinelGroup){
		"primary killed": func(g *sentinelGroup) { g.primary.Kill() },
		"primary frozen with the Sentinel in use": func(g *sentinelGroup) {
			g.primary.freeze()
			g.sentinels[0].freeze()
		},
		"ordered while the primary lives": func(g *sentinelGroup) {
			redistest.Until(g.primary.t, "the Sentinel takes the order", func() bool {
				return g.sentinels[0].client.Do(g.primary.t.Context(), "sentinel", "failover", "main").Err() == nil
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := startSentinels(t)
			p := deploy(t, "--redis", g.url("")).fullPool("p")
			fail(g)
			p.until("capsvc uses the new primary", g.standby.runsScripts)
			p.servesEveryoneInOrder()
			p.hidesThePassword()
		})
	}
}

func TestSentinelFailoverToAReplicaThatMissedTheLastGrant(t *testing.T) {
	t.Parallel()
	g := startSentinels(t)
	p := deploy(t, "--redis", g.url("")).fullPoolAfter("p", func() { g.standby.fallBehind(g.primary) })
	g.standby.missedAGrant("p")
	g.primary.Kill()
	p.servesEveryoneInOrder()
}

func TestTheDocumentedACLsAreEnoughForAFailover(t *testing.T) {
	t.Parallel()
	g := startSentinels(t)
	g.primary.allow("On every server")
	g.standby.allow("On every server")
	for _, sentinel := range g.sentinels {
		sentinel.allow("On Sentinels")
	}
	p := deploy(t, "--redis", g.url("capsvc")).fullPool("p")
	g.primary.Kill()
	p.servesEveryoneInOrder()
	for _, server := range append(g.sentinels, g.standby) {
		server.deniedNothing()
	}
}

func TestThePrimaryCanHaveOtherCredentialsThanTheSentinels(t *testing.T) {
	t.Parallel()
	g := startSentinels(t)
	g.primary.do("acl", "setuser", "other", "on", ">another", "~*", "&*", "+@all")
	deploy(t, "--redis", g.url("")+"&username=other&password=another").fullPool("p").servesEveryoneInOrder()
}
