package deploy

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"capsvc/internal/redistest"
	"capsvc/test/harness"
)

func TestKubernetesAcceptsTheManifests(t *testing.T) {
	kubectl := startAPIServer(t)
	dryRun := func(text string) *exec.Cmd {
		return kubectl(text, "apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-f", "-")
	}
	// A dry run needs the namespace to exist, and its labels choose the Pod Security level.
	output(t, kubectl("", "apply", "-f", "k8s/base/namespace.yaml"))
	output(t, kubectl("", "create", "serviceaccount", "default"))
	output(t, kubectl("", "apply", "--server-side", "-f", httpRouteDefinition(t)))
	output(t, kubectl("", "wait", "--for=condition=Established", "crd/httproutes.gateway.networking.k8s.io"))

	ingress, err := os.ReadFile(filepath.Join(harness.Root(), "k8s/base/ingress.yaml"))
	must(t, err)
	output(t, dryRun(string(ingress)))

	for _, folder := range []string{"k8s/base", "k8s/with-redis", "k8s/proxy"} {
		for name, m := range render(t, folder) {
			if m.Kind == "Secret" {
				t.Errorf("%s ships %s", folder, name)
			}
			output(t, dryRun(m.text))
			if len(m.Spec.Template.Spec.Containers) == 0 {
				continue
			}
			// Pod Security is enforced on pods alone, and no controller runs to make them.
			pod := podOf(t, m)
			output(t, dryRun(pod))
			said, err := dryRun(strings.Replace(pod, `"runAsNonRoot":true`, `"runAsNonRoot":false`, 1)).CombinedOutput()
			if err == nil || !strings.Contains(string(said), `violates PodSecurity "restricted`) {
				t.Errorf("a pod of %s that may run as root was not refused: %s", name, said)
			}
		}
	}
}

// httpRouteDefinition gives the path of Gateway API's own CRD, which its Go module holds.
func httpRouteDefinition(t *testing.T) string {
	t.Helper()
	download := exec.Command("go", "mod", "download", "-json", "sigs.k8s.io/gateway-api@v1.4.1")
	download.Dir = t.TempDir() // outside any module, whose go.sum it would change
	var module struct{ Dir string }
	must(t, json.Unmarshal([]byte(output(t, download)), &module))
	return filepath.Join(module.Dir, "config/crd/standard/gateway.networking.k8s.io_httproutes.yaml")
}

// podOf is the pod that a workload's controller would make, as JSON.
func podOf(t *testing.T, m manifest) string {
	t.Helper()
	var workload struct {
		Spec struct {
			Template             struct{ Spec map[string]any }
			VolumeClaimTemplates []manifest
		}
	}
	must(t, yaml.Unmarshal([]byte(m.text), &workload))
	spec := workload.Spec.Template.Spec
	for _, volume := range workload.Spec.VolumeClaimTemplates {
		volumes, _ := spec["volumes"].([]any)
		name := volume.Metadata.Name
		spec["volumes"] = append(volumes, map[string]any{"name": name, "persistentVolumeClaim": map[string]any{"claimName": name}})
	}
	pod, err := json.Marshal(map[string]any{
		"apiVersion": "v1", "kind": "Pod", "metadata": map[string]any{"name": m.Metadata.Name}, "spec": spec,
	})
	must(t, err)
	return string(pod)
}

const kubeconfig = `
apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test, namespace: capsvc}}]
clusters: [{name: test, cluster: {server: "https://127.0.0.1:%d", certificate-authority: apiserver.crt}}]
users: [{name: test, user: {token: %s}}]
`

// startAPIServer runs etcd and kube-apiserver on loopback, and gives a kubectl for them alone.
func startAPIServer(t *testing.T) func(stdin string, args ...string) *exec.Cmd {
	t.Helper()
	dir := t.TempDir()
	write := func(name string, content []byte) string {
		must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		return filepath.Join(dir, name)
	}
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	keyFile := write("accounts.key", pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
	token := rand.Text()

	etcd := fmt.Sprintf("http://127.0.0.1:%d", redistest.FreePort(t))
	peers := fmt.Sprintf("http://127.0.0.1:%d", redistest.FreePort(t))
	background(t, tool(t, "etcd", "--data-dir", filepath.Join(dir, "etcd"),
		"--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default="+peers))
	port := redistest.FreePort(t)
	background(t, tool(t, "kube-apiserver", "--etcd-servers", etcd, "--cert-dir", dir,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port", strconv.Itoa(port),
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
		"--token-auth-file", write("users.csv", []byte(token+",test,test,system:masters\n")), "--authorization-mode=RBAC",
		"--service-account-issuer=test", "--service-account-key-file", keyFile, "--service-account-signing-key-file", keyFile))

	config := write("kubeconfig", fmt.Appendf(nil, kubeconfig, port, token))
	kubectl := func(stdin string, args ...string) *exec.Cmd {
		cmd := tool(t, "kubectl", append([]string{"--kubeconfig", config, "--cache-dir", filepath.Join(dir, "cache")}, args...)...)
		cmd.Stdin = strings.NewReader(stdin)
		return cmd
	}
	for deadline := time.Now().Add(3 * time.Minute); kubectl("", "get", "--raw=/readyz").Run() != nil; time.Sleep(time.Second) {
		if time.Now().After(deadline) {
			t.Fatal("kube-apiserver did not become ready")
		}
	}
	return kubectl
}

// background runs a server until the test ends, and shows the end of its log if that failed.
func background(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	var log strings.Builder
	cmd.Stderr = &log
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if t.Failed() {
			t.Logf("%s:\n%s", cmd.Path, log.String()[max(0, log.Len()-2000):])
		}
	})
}
