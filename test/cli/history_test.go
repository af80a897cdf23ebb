//go:build unix

package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"capsvc/plugin"
	"capsvc/wire"
)

func TestUsageIsPrintedAsATableOrAsJSON(t *testing.T) {
	f := newFixture(t)
	f.capsvc("usage").exits(0).prints("Nothing was used")
	for _, user := range []string{"dev-1", "dev-1", "\u202edev-2"} {
		f.capsvc("run", "--pool", "p", "--user", user, "--", "true").exits(0)
	}
	f.capsvc("usage", "P", "--since", "7d").exits(0).prints("p: 3 grants, 0 refused", "dev-1", `\u202edev-2`, "MOST WAITING")
	f.capsvc("usage", "--limit", "1").exits(0).prints("and 1 more")
	var usage wire.Usage
	f.must(json.Unmarshal([]byte(f.file(f.capsvc("usage", "--json").exits(0).out)), &usage))
	f.equal(usage.Pools[0].Grants, int64(3))
	f.capsvc("usage", "--since", "7").exits(1).says("with its unit")
	f.capsvc("usage", "--since", "90d").exits(1).says("30d or less")
}

func TestClientsAreListedAndTheLogNamesWhoDidWhat(t *testing.T) {
	const lead, dev = "lead-token-0123456789abcdef", "dev1-token-0123456789abcdef"
	tokens := filepath.Join(t.TempDir(), "tokens")
	if err := os.WriteFile(tokens, []byte(lead+" lead admin\n"+dev+" dev-1\ndev2-token-0123456789abcdef dev-2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	f := newFixture(t, "--tokens-file", tokens)
	job := f.capsvc("run", "--token", dev, "--user", "made-up", "--pool", "p", "--", "sh", "-c", "echo >started; sleep 60")
	f.until("the job has started", func() bool { return f.file("started") != "" })
	f.capsvc("status", "--clients", "--token", lead).exits(0).prints("run      "+plugin.Version(), "dev-1", "not heard from: dev-2, lead")

	f.capsvc("set", "p", "--cap", "3", "--token", lead).exits(0)
	f.capsvc("evict", "p", "--user", "dev-1", "--token", lead).exits(0)
	job.exits(143)
	log := f.service.Log()
	for _, want := range []string{`msg="changed settings" by=lead`, `pool=p to="{\"cap\":3}"`, "msg=evicted by=lead", "pool=p user=dev-1 id=all tickets=1"} {
		if !strings.Contains(log, want) || strings.Contains(log, lead) {
			t.Errorf("want %s and no token in the log:\n%s", want, log)
		}
	}
}
