package deploy

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

type composeService struct {
	Command     []string
	Environment map[string]string
	Volumes     []struct{ Target string }
	Ports       []struct {
		HostIP string `json:"host_ip"`
		Target int
	}
}

func (s composeService) process() process {
	p := process{args: s.Command}
	for name, value := range s.Environment {
		p.env = append(p.env, name+"="+value)
	}
	return p
}

// composeConfig has Compose resolve compose.yaml against a .env file, which needs no engine.
func composeConfig(t *testing.T, dotenv string) *exec.Cmd {
	t.Helper()
	path := filepath.Join(t.TempDir(), ".env")
	must(t, os.WriteFile(path, []byte(dotenv), 0o600))
	return tool(t, "docker-compose", "--env-file", path, "config", "--format", "json")
}

func TestComposeHasNoDefaultSecrets(t *testing.T) {
	for missing, dotenv := range map[string]string{
		"CAPSVC_TOKEN":   "REDIS_PASSWORD=" + redisPassword,
		"REDIS_PASSWORD": "CAPSVC_TOKEN=" + adminToken,
	} {
		said, err := composeConfig(t, dotenv).CombinedOutput()
		if err == nil || !strings.Contains(string(said), missing+" is missing") {
			t.Errorf("without %s: %v\n%s", missing, err, said)
		}
	}
}

func TestComposeServicesWorkTogether(t *testing.T) {
	var project struct {
		Services struct{ Capsvc, Redis composeService }
	}
	resolved := output(t, composeConfig(t, "CAPSVC_TOKEN="+adminToken+"\nREDIS_PASSWORD="+redisPassword+"\nCAPSVC_PER=request"))
	must(t, json.Unmarshal([]byte(resolved), &project))
	capsvc, redis := project.Services.Capsvc, project.Services.Redis
	if capsvc.Ports[0].HostIP != "127.0.0.1" || len(redis.Ports) > 0 {
		t.Errorf("published beyond loopback: capsvc %v, Redis %v", capsvc.Ports, redis.Ports)
	}

	server := startRedis(t, redis.process(), redis.Volumes[0].Target)
	service := startCapsvc(t, capsvc.process().mapped("@redis:6379", "@"+server.Addr), capsvc.Ports[0].Target)

	admin := caller{t, service.URL, adminToken}
	caller{t, service.URL, ""}.expect(http.StatusUnauthorized, "GET", "/slots", "")
	admin.await(http.StatusOK, "POST", "/v1/acquire", `{"pool":"zai","id":"a","wait_ms":5000}`)
	expectPerRequest(t, admin)
	expectDurable(t, admin, server, redisPassword)
}
