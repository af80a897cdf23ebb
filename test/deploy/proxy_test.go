package deploy

import (
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// projectCertificate fills a TLS Secret's volume, and returns a client that trusts it.
func projectCertificate(t *testing.T, volume string) *http.Client {
	t.Helper()
	donor := httptest.NewTLSServer(nil)
	t.Cleanup(donor.Close)
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	must(t, err)
	for name, block := range map[string]*pem.Block{
		"tls.crt": {Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}, "tls.key": {Type: "PRIVATE KEY", Bytes: key},
	} {
		must(t, os.WriteFile(filepath.Join(volume, name), pem.EncodeToMemory(block), 0o440))
	}
	return donor.Client()
}

func TestTheProxyServesTLSAndSwapsATokenForTheUpstreamsKey(t *testing.T) {
	d, _ := deployBase(t)
	service, _ := d.replica()
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "the model got "+r.Header.Get("Authorization"))
	}))
	defer model.Close()
	p, c := render(t, "k8s/proxy").process(t, "Deployment/capsvc-proxy", map[string]string{"capsvc-upstream/key": "gpu-key\n"})
	volume := t.TempDir()
	trusting := projectCertificate(t, volume)
	p = p.mapped(c.VolumeMounts[0].MountPath, volume, "http://capsvc:7420", service.URL, "http://model-server:8000", model.URL)
	address := strings.Replace(startCapsvc(t, p, c.Ports[0].ContainerPort).URL, "http:", "https:", 1)

	for token, want := range map[string]string{adminToken: "the model got Bearer gpu-key", memberToken: "must be a valid capsvc token"} {
		request, err := http.NewRequest(http.MethodPost, address+"/v1/chat/completions", strings.NewReader("{}"))
		must(t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := trusting.Do(request)
		must(t, err)
		answer, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if !strings.Contains(string(answer), want) {
			t.Errorf("got %s, want %q", answer, want)
		}
	}
}
