package faults

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"capsvc/internal/redistest"
	"capsvc/test/harness"
)

// The password has characters that a URL must escape, around a word that is easy to find.
const secretWord, password = "hunter2", "p@/" + secretWord + "?#%&:"

var escapedPassword = url.QueryEscape(password)

// hidesThePassword looks for it in all that the replicas have logged, and say now.
func (d *deployment) hidesThePassword() {
	d.t.Helper()
	for _, r := range d.replicas {
		var said string
		for _, path := range []string{"/slots", "/readyz", "/metrics"} {
			_, body := d.get(r, path)
			said += string(body)
		}
		if said += r.Log(); strings.Contains(said, secretWord) {
			d.t.Errorf("a replica gives the password away: %s", said)
		}
	}
}

func TestAPasswordWorksAndIsNeverShown(t *testing.T) {
	t.Parallel()
	redis := connectTo(t, redistest.Start(t, "--requirepass", password), password)
	p := deploy(t, "--redis", "redis://:"+escapedPassword+"@"+redis.Addr).fullPool("p")

	redis.do("config", "set", "requirepass", "another")
	redis.do("client", "kill", "type", "normal")
	p.until("the log says that the password is refused", func() bool { return strings.Contains(p.replicas[0].Log(), "WRONGPASS") })
	p.hidesThePassword()

	redis.Restart()
	p.servesEveryoneInOrder()
	p.hidesThePassword()
}

func TestAMistakeInTheRedisURLNamesTheFixAndNotThePassword(t *testing.T) {
	t.Parallel()
	locked := redistest.Start(t, "--requirepass", "another").Addr
	node := startNode(t).Addr
	sentinel := startSentinel(t, locked, "").Addr
	userinfo := "redis://:" + escapedPassword + "@"
	for name, c := range map[string]struct{ url, flag, want string }{
		"wrong password":           {userinfo + locked, "", "check the user and password"},
		"no password":              {"redis://" + locked, "", "check the user and password"},
		"password as the user":     {"redis://" + secretWord + "@" + locked, "", "check the user and password"},
		"unescaped":                {"redis://:" + password + "@" + locked, "", "percent-encoded"},
		"unescaped slash":          {"redis://" + locked + "/" + secretWord + "@" + locked, "--redis-cluster", "percent-encoded"},
		"no scheme":                {":" + secretWord + "@" + locked, "", "redis://"},
		"unknown option":           {"redis://" + locked + "?" + secretWord + "=1", "", "option"},
		"Cluster without a flag":   {userinfo + node, "", "--redis-cluster"},
		"Sentinel without a name":  {userinfo + sentinel, "", "master_name"},
		"Sentinel, wrong password": {userinfo + sentinel + "?master_name=main", "", "check the user and password"},
		"Sentinel, read-only":      {userinfo + sentinel + "?master_name=main&route_randomly=true", "", "option"},
	} {
		t.Run(name, func(t *testing.T) {
			cmd := harness.Command(strings.Fields("--listen 127.0.0.1:0 --redis " + c.url + " " + c.flag)...)
			var output strings.Builder
			cmd.Stdout, cmd.Stderr = &output, &output
			must(t, cmd.Start())
			defer time.AfterFunc(20*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
			_ = cmd.Wait()
			if code, said := cmd.ProcessState.ExitCode(), output.String(); code != 2 || !strings.Contains(said, c.want) || strings.Contains(said, secretWord) {
				t.Errorf("exit %d: %s", code, said)
			}
		})
	}
}
