package faults

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"capsvc/internal/redistest"
)

// nginxConfig leaves all that concerns proxying at its default.
const nginxConfig = `daemon off; master_process off; pid nginx.pid;
events {}
http {
	access_log off;
	client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
	upstream capsvc { server %s; server %s; }
	server { listen %s; location / { proxy_pass http://capsvc; } }
}`

// startNginx stands between the replicas and the clients that are yet to start, and returns
// a reader of its log. A lone replica is named twice, as a name with two addresses would be.
func (d *deployment) startNginx() (log func() string) {
	program, err := exec.LookPath("nginx")
	redistest.SkipOutsideCI(d.t, err)
	dir, addr := d.t.TempDir(), freeAddr(d.t)
	config, logFile := filepath.Join(dir, "nginx.conf"), filepath.Join(dir, "error.log")
	must(d.t, os.WriteFile(config, fmt.Appendf(nil, nginxConfig, d.replicas[0].addr, d.replicas[len(d.replicas)-1].addr, addr), 0o600))
	cmd := exec.Command(program, "-p", dir, "-c", config, "-e", logFile)
	must(d.t, cmd.Start())
	d.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	redistest.UntilListening(d.t, addr)
	d.ingress = addr
	return func() string {
		text, _ := os.ReadFile(logFile)
		return string(text)
	}
}

// Once nginx has found every replica down, it answers 502 for ten seconds without trying them.
func TestTheCapHoldsWhenEverythingRestartsBehindNginx(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		embedded, snapshot bool
		args               []string
	}{
		"Redis empty":                          {},
		"Redis empty, a pool named by a flag":  {args: []string{"--pool", "p=4"}},
		"Redis from a snapshot with no ticket": {snapshot: true},
		"the embedded store":                   {embedded: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d, redis := newDeploymentWithToken(t), startRedis(t)
			if c.embedded {
				d.addReplica(nil)
			} else {
				for range 2 {
					d.addReplica(nil, append(c.args, "--redis", redis.URL())...)
				}
			}
			log := d.startNginx()
			if c.snapshot {
				d.set(d.replicas[0], "p", map[string]any{"cap": defaultCap})
				redis.do("save")
			}
			p := d.fullPool("p")

			for _, r := range d.replicas {
				r.Kill()
			}
			redis.Restart()
			d.until("nginx gives the replicas up", func() bool { return strings.Contains(log(), "no live upstreams") })
			p.setLinks(reset)
			for _, r := range d.replicas {
				r.start()
			}
			p.restoreLinksWaitersFirst()
			p.servesEveryoneInOrder()
		})
	}
}
