package api

import (
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"capsvc/test/harness"
)

//go:embed alerts.test.yaml
var alertTests string

func operatorsPage(t *testing.T) string {
	page, err := os.ReadFile(filepath.Join(harness.Root(), "docs", "operating.md"))
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func TestTheDocumentedMetricsAreTheServedMetrics(t *testing.T) {
	r := load(t, harness.Start(t, "--recovery", "0s"))
	r.expect(200, valid(acquire))
	for _, id := range []string{"a", "b"} {
		r.expect(200, call{route: release, body: `{"pool":"p","id":"` + id + `","throttled":true}`})
	}
	names := func(pattern, text string) (found []string) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			found = append(found, strings.TrimSuffix(match[1], "_bucket"))
		}
		slices.Sort(found)
		return slices.Compact(found)
	}
	served := names(`# TYPE (capsvc_\w+)`, r.expect(200, valid("GET /metrics")))
	if diff := cmp.Diff(names(`(capsvc_\w+)`, operatorsPage(t)), served); diff != "" {
		t.Errorf("-documented +served:\n%s", diff)
	}
}

func TestTheDocumentedAlertsFireWhenTheyShould(t *testing.T) {
	if _, err := exec.LookPath("promtool"); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	_, rules, _ := strings.Cut(operatorsPage(t), "```yaml\n")
	rules, _, _ = strings.Cut(rules, "```")
	promtool := exec.Command("promtool", "test", "rules", "tests.yaml")
	promtool.Dir = t.TempDir()
	for name, text := range map[string]string{"rules.yaml": rules, "tests.yaml": alertTests} {
		if err := os.WriteFile(filepath.Join(promtool.Dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if output, err := promtool.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
