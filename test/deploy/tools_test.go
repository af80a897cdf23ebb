// Package deploy checks the deployment files as far as that goes without a container engine.
package deploy

import (
	"bytes"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"capsvc/internal/redistest"
	"capsvc/test/harness"
)

// tool prepares a program from PATH, to run in the project's folder with none of the
// developer's settings. Without the program the test is skipped, or fails if $CI is set.
func tool(t *testing.T, name string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(name, args...)
	if cmd.Err != nil && os.Getenv("CI") != "" {
		t.Fatal(cmd.Err)
	} else if cmd.Err != nil {
		t.Skip(cmd.Err)
	}
	cmd.Dir = harness.Root()
	cmd.Env = []string{"HOME=" + t.TempDir()}
	return cmd
}

// output runs a command that must succeed.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd.Args, err, &stderr)
	}
	return string(stdout)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A process is what a container would run.
type process struct {
	args, env []string
}

// mapped replaces the container's paths and addresses, given as pairs of old and new.
func (p process) mapped(pairs ...string) (result process) {
	replacer := strings.NewReplacer(pairs...)
	for _, arg := range p.args {
		result.args = append(result.args, replacer.Replace(arg))
	}
	for _, variable := range p.env {
		result.env = append(result.env, replacer.Replace(variable))
	}
	return result
}

// startRedis runs a container's redis-server, with its volume in a scratch folder.
func startRedis(t *testing.T, p process, volume string) *redistest.Server {
	t.Helper()
	if p.args[0] != "redis-server" {
		t.Fatalf("the container runs %v", p.args)
	}
	return redistest.Start(t, p.mapped(volume, t.TempDir()).args[1:]...)
}

// startCapsvc runs a container's capsvc, with a free port in place of the one it must
// listen on. The service's URL is that port on loopback.
func startCapsvc(t *testing.T, p process, port int) *harness.Service {
	t.Helper()
	free := strconv.Itoa(redistest.FreePort(t))
	p = p.mapped(":"+strconv.Itoa(port), ":"+free)
	cmd := harness.Command(p.args...)
	cmd.Env = p.env
	service := harness.StartCommand(t, cmd)
	service.URL = "http://" + net.JoinHostPort("127.0.0.1", free)
	return service
}

// A caller calls one replica with one token.
type caller struct {
	t          *testing.T
	url, token string
}

func (c caller) call(method, path, body string) (status int, answer map[string]any) {
	c.t.Helper()
	request, err := http.NewRequest(method, c.url+path, strings.NewReader(body))
	must(c.t, err)
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := http.DefaultClient.Do(request)
	must(c.t, err)
	defer response.Body.Close()
	_ = json.NewDecoder(response.Body).Decode(&answer) // Probes need not answer in JSON.
	return response.StatusCode, answer
}

func (c caller) expect(want int, method, path, body string) map[string]any {
	c.t.Helper()
	status, answer := c.call(method, path, body)
	if status != want {
		c.t.Fatalf("%s %s %s: got %d %v, want %d", method, path, body, status, answer, want)
	}
	return answer
}

func (c caller) await(want int, method, path, body string) (answer map[string]any) {
	c.t.Helper()
	redistest.Until(c.t, path+" answers "+strconv.Itoa(want), func() bool {
		var status int
		status, answer = c.call(method, path, body)
		return status == want
	})
	return answer
}

// expectDurable checks that a stored cap outlives kill -9 of Redis, which never evicts.
func expectDurable(t *testing.T, admin caller, server *redistest.Server, password string) {
	t.Helper()
	client := redis.NewClient(&redis.Options{Addr: server.Addr, Password: password})
	defer client.Close()
	config, err := client.ConfigGet(t.Context(), "*").Result()
	must(t, err)
	if config["maxmemory-policy"] != "noeviction" || config["requirepass"] != password {
		t.Errorf("Redis has the policy %q and the password %q", config["maxmemory-policy"], config["requirepass"])
	}

	admin.await(http.StatusOK, "PATCH", "/v1/pools/kept", `{"cap":17}`)
	server.Restart()
	if pool := admin.await(http.StatusOK, "PATCH", "/v1/pools/kept", `{"paused":false}`); pool["cap"] != 17.0 {
		t.Errorf("after Redis restarted, the pool is %v", pool)
	}
}
