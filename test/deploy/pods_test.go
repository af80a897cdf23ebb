package deploy

import (
	"net/http"
	"syscall"
	"testing"

	"capsvc/internal/redistest"
	"capsvc/test/harness"
)

// A deployment starts replicas as the rendered Deployment would.
type deployment struct {
	container
	t       *testing.T
	process process
	volume  string
}

func deploy(t *testing.T, all manifests, secrets map[string]string) deployment {
	t.Helper()
	p, c := all.process(t, "Deployment/capsvc", secrets)
	volume := t.TempDir()
	projectTokens(t, volume, adminToken+" lead admin\n")
	return deployment{c, t, p.mapped(c.VolumeMounts[0].MountPath, volume), volume}
}

func deployBase(t *testing.T) (deployment, *redistest.Server) {
	t.Helper()
	redis := redistest.Start(t)
	return deploy(t, render(t, "k8s/base"), map[string]string{"capsvc-redis/url": redis.URL()}), redis
}

// replica returns once the startup probe passes.
func (d deployment) replica() (*harness.Service, caller) {
	d.t.Helper()
	service := startCapsvc(d.t, d.process, d.Ports[0].ContainerPort)
	caller{d.t, service.URL, ""}.await(http.StatusOK, "GET", d.StartupProbe.HTTPGet.Path, "")
	return service, caller{d.t, service.URL, adminToken}
}

func TestHoldersAndWaitersOutliveARollingRestart(t *testing.T) {
	d, _ := deployBase(t)
	oldA, a := d.replica()
	oldB, b := d.replica()
	a.expect(http.StatusOK, "PATCH", "/v1/pools/zai", `{"cap":1}`)
	a.await(http.StatusOK, "POST", "/v1/acquire", `{"pool":"zai","id":"holder","wait_ms":5000}`)
	b.expect(http.StatusAccepted, "POST", "/v1/acquire", `{"pool":"zai","id":"first"}`)
	a.expect(http.StatusAccepted, "POST", "/v1/acquire", `{"pool":"zai","id":"second"}`)

	_, a = d.replica()
	must(t, oldA.Stop(syscall.SIGTERM))
	_, b = d.replica()
	must(t, oldB.Stop(syscall.SIGTERM))

	b.expect(http.StatusAccepted, "POST", "/v1/acquire", `{"pool":"zai","id":"second"}`)
	a.expect(http.StatusAccepted, "POST", "/v1/acquire", `{"pool":"zai","id":"first"}`)
	b.expect(http.StatusOK, "POST", "/v1/release", `{"pool":"zai","id":"holder"}`)
	b.expect(http.StatusAccepted, "POST", "/v1/acquire", `{"pool":"zai","id":"second"}`)
	a.await(http.StatusOK, "POST", "/v1/acquire", `{"pool":"zai","id":"first"}`)
}

func TestWithoutRedisAReplicaStaysReadyAndExplains(t *testing.T) {
	d, redis := deployBase(t)
	service, admin := d.replica()
	kubelet := caller{t, service.URL, ""}

	redis.Kill()

	kubelet.await(http.StatusServiceUnavailable, "GET", d.StartupProbe.HTTPGet.Path, "")
	kubelet.expect(http.StatusOK, "GET", d.ReadinessProbe.HTTPGet.Path, "")
	kubelet.expect(http.StatusOK, "GET", d.LivenessProbe.HTTPGet.Path, "")
	answer := admin.expect(http.StatusServiceUnavailable, "POST", "/v1/acquire", `{"pool":"zai","id":"a"}`)
	if answer["error"] != "redis_unreachable" {
		t.Errorf("callers are told %v", answer)
	}
}

func TestAChangedSecretNeedsNoRestart(t *testing.T) {
	d, _ := deployBase(t)
	service, admin := d.replica()
	member := caller{t, service.URL, memberToken}
	member.expect(http.StatusUnauthorized, "GET", "/slots", "")

	projectTokens(t, d.volume, memberToken+" dev-1\n")

	member.await(http.StatusOK, "GET", "/slots", "")
	admin.expect(http.StatusUnauthorized, "GET", "/slots", "")
}

func TestTheOverlaysRedisKeepsSettings(t *testing.T) {
	all := render(t, "k8s/with-redis")
	secrets := map[string]string{"capsvc-redis/password": redisPassword}
	p, c := all.process(t, "StatefulSet/redis", secrets)
	redis := startRedis(t, p, c.VolumeMounts[0].MountPath)
	d := deploy(t, all, secrets)
	d.process = d.process.mapped("@redis:6379", "@"+redis.Addr)

	_, admin := d.replica()

	expectDurable(t, admin, redis, redisPassword)
}
