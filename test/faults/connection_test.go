package faults

import (
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"capsvc/internal/redistest"
	"capsvc/test/harness"
)

// complaint starts capsvc on a Redis that it cannot use, and gives what it has written by
// the time that it exits or says that it is not ready.
func complaint(t *testing.T, url string) string {
	d, r := newDeployment(t), &replica{addr: freeAddr(t)}
	var output strings.Builder
	cmd := harness.Command("--listen", r.addr, "--redis", url)
	cmd.Stderr = &output
	must(t, cmd.Start())
	var exited atomic.Bool
	d.background.Go(func() {
		_ = cmd.Wait()
		exited.Store(true)
	})
	var code int
	redistest.Until(t, "capsvc exits or answers", func() bool {
		code, _ = d.get(r, "/readyz")
		return code != 0 || exited.Load()
	})
	_ = cmd.Process.Kill()
	d.background.Wait()
	if code == http.StatusOK {
		t.Error("capsvc says that it is ready")
	}
	return output.String()
}

// startAsVersion gives the address of a Redis whose INFO names another version.
func startAsVersion(t *testing.T, majorAndMinor string) *proxy {
	path, version := startProxy(t, startRedis(t).Addr), regexp.MustCompile(`redis_version:\d\.\d`)
	path.rewriteBy(func(data []byte) []byte { return version.ReplaceAll(data, []byte("redis_version:"+majorAndMinor)) })
	return path
}

func TestAConnectionThatTheUserCanMendGetsAMessageThatSaysHow(t *testing.T) {
	t.Parallel()
	plain := redistest.Start(t, "--requirepass", password).Addr
	withTLS, _ := startRedisWithTLS(t)
	userinfo := "://:" + escapedPassword + "@"
	for name, c := range map[string]struct{ url, want string }{
		"TLS to a plain port":     {"rediss" + userinfo + plain, "redis://"},
		"no TLS to a TLS port":    {"redis" + userinfo + withTLS.Addr, "rediss://"},
		"an unknown authority":    {"rediss" + userinfo + withTLS.Addr, "SSL_CERT_FILE"},
		"nothing listens":         {"redis" + userinfo + freeAddr(t), "refused"},
		"no such database":        {"redis" + userinfo + plain + "/99", "database"},
		"a Redis that is too old": {"redis://" + startAsVersion(t, "6.0").addr, "Redis 6.0"},
	} {
		t.Run(name, func(t *testing.T) {
			if said := complaint(t, c.url); !strings.Contains(said, c.want) || strings.Contains(said, secretWord) {
				t.Errorf("capsvc should name %q, and no password: %s", c.want, said)
			}
		})
	}
}

func TestARedisThatIsTooOldIsNamedThoughItWasAwayAtTheStart(t *testing.T) {
	t.Parallel()
	path, d := startAsVersion(t, "6.0"), newDeployment(t)
	path.set(reset)
	r := d.addReplica(nil, "--redis", "redis://"+path.addr)
	path.set(healthy)
	d.untilReadyz(r, http.StatusServiceUnavailable, "redis 6.0")
}
