package faults

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"capsvc/internal/redistest"
	"capsvc/test/harness"
	"capsvc/wire"
)

// projectFiles is the text of all that match a pattern.
func projectFiles(t *testing.T, pattern string) (all string) {
	paths, err := filepath.Glob(filepath.Join(harness.Root(), pattern))
	must(t, err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		must(t, err)
		all += string(text)
	}
	return all
}

// documentedACL is the command under a heading of docs/failures.md.
func documentedACL(t *testing.T, heading string) []string {
	_, section, _ := strings.Cut(projectFiles(t, "docs/failures.md"), "### "+heading+"\n")
	command := regexp.MustCompile(`(?m)^ACL SETUSER .*$`).FindString(section)
	if command == "" {
		t.Fatalf("docs/failures.md has no ACL under %q", heading)
	}
	return strings.Fields(strings.Replace(command, "PASSWORD", password, 1))
}

func (s *redisServer) allow(heading string) {
	var command []any
	for _, word := range documentedACL(s.t, heading) {
		command = append(command, word)
	}
	s.do(command...)
}

// deniedNothing also shows the refusals that capsvc gets over, as it does for the index.
func (s *redisServer) deniedNothing() {
	s.t.Helper()
	for _, denial := range s.do("acl", "log").([]any) {
		s.t.Errorf("%s denied %v", s.Addr, denial)
	}
}

func TestTheDocumentedACLIsEnoughAndHasNothingToSpare(t *testing.T) {
	t.Parallel()
	redis := connectTo(t, redistest.Start(t, "--requirepass", "the-admins"), "the-admins")
	redis.allow("On every server")
	p := deploy(t, "--redis", "redis://capsvc:"+escapedPassword+"@"+redis.Addr+"/2").fullPool("p")
	redis.do("flushall")
	p.servesEveryoneInOrder()
	r := p.replicas[0]
	if code, body := p.get(r, "/readyz"); code != http.StatusOK {
		t.Errorf("/readyz got %d %s", code, body)
	}
	if code, body := p.post(r, "/v1/evict", wire.Eviction{Pool: "p", User: "t0"}); code != http.StatusOK {
		t.Errorf("an eviction got %d %s", code, body)
	}
	redis.deniedNothing()
	p.hidesThePassword()

	// Some commands run only after a silence, an hour or many thousand tickets, so they are read from the source.
	needed := []string{"+srem", "+ping"}
	for _, call := range regexp.MustCompile(`call\('([A-Z]+)'`).FindAllStringSubmatch(projectFiles(t, "redisgate/*.lua")+projectFiles(t, "redisgate/lua/*.lua"), -1) {
		needed = append(needed, "+"+strings.ToLower(call[1]))
	}
	documented := documentedACL(t, "On every server")
	for _, rule := range needed {
		if !slices.ContainsFunc(documented, func(given string) bool { return given == rule || strings.HasPrefix(given, rule+"|") }) {
			t.Errorf("the documented ACL lacks %s", rule)
		}
	}
	used := redis.client.Info(t.Context(), "commandstats").Val()
	for _, rule := range documented {
		if name, is := strings.CutPrefix(rule, "+"); is && !slices.Contains(needed, rule) && !strings.Contains(used, "cmdstat_"+name+":") {
			t.Errorf("the documented ACL has %s, which is not used", rule)
		}
	}
}

// Redis does not undo the writes that a script made before it failed.
func TestAPoolHealsFromAScriptThatAnACLStoppedHalfWay(t *testing.T) {
	t.Parallel()
	redis := startRedis(t)
	p := deploy(t, "--redis", redis.URL()).fullPool("p")
	redis.do("acl", "setuser", "default", "-lpush")
	p.jobs[0].release()
	p.jobs = p.jobs[1:]
	p.until("the release is denied", func() bool { return len(redis.do("acl", "log").([]any)) > 0 })
	redis.do("acl", "setuser", "default", "+lpush")
	p.servesEveryoneInOrder()
}
