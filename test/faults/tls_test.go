package faults

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
	"time"

	"capsvc/internal/redistest"
)

func selfSigned(t *testing.T) (certFile, keyFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	write := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "tls.pem")
		must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	return write("CERTIFICATE", certDER), write("PRIVATE KEY", keyDER)
}

func startRedisWithTLS(t *testing.T) (redis *redistest.Server, certFile string) {
	cert, key := selfSigned(t)
	port := redistest.FreePort(t)
	return redistest.StartOn(t, port, "--port", "0", "--tls-port", strconv.Itoa(port),
		"--tls-cert-file", cert, "--tls-key-file", key, "--tls-auth-clients", "no", "--requirepass", password), cert
}

func TestTLSWorksOnlyWithATrustedCertificate(t *testing.T) {
	if runtime.GOOS == "darwin" {
		t.Skip("Go does not read SSL_CERT_FILE on macOS")
	}
	t.Parallel()
	redis, cert := startRedisWithTLS(t)
	url := "rediss://:" + escapedPassword + "@" + redis.Addr

	wary := deploy(t, "--redis", url)
	code, body := wary.get(wary.replicas[0], "/slots")
	wantUnreachable(t, "a replica that does not trust Redis", code, body)
	if !bytes.Contains(body, []byte("certificate")) {
		t.Errorf("the error does not name the cause: %s", body)
	}
	wary.hidesThePassword()

	d := newDeployment(t)
	for range 2 {
		d.addReplica([]string{"SSL_CERT_FILE=" + cert}, "--redis", url)
	}
	p := d.fullPool("p")
	redis.Restart()
	p.servesEveryoneInOrder()
	p.hidesThePassword()
}
