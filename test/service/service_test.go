// Package service tests how the binary starts, serves connections and stops.
package service

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"capsvc/internal/redistest"
	"capsvc/test/harness"
)

func run(env string, args ...string) (string, int) {
	cmd := harness.Command(args...)
	cmd.Env = append(cmd.Env, strings.Fields(env)...)
	defer time.AfterFunc(20*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
	output, _ := cmd.CombinedOutput()
	return string(output), cmd.ProcessState.ExitCode()
}

func startWith(t *testing.T, env []string, args ...string) *harness.Service {
	cmd := harness.Command(append(args, "--listen=127.0.0.1:0", "--recovery=0s")...)
	cmd.Env = append(cmd.Env, env...)
	return harness.StartCommand(t, cmd)
}

func read(response *http.Response, err error) string {
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

func acquire(s *harness.Service, id, more string) string {
	return read(http.Post(s.URL+"/v1/acquire", "", strings.NewReader(`{"pool":"p","id":"`+id+`"`+more+`}`)))
}

func TestBadSettingNamesTheFixAndNoSecret(t *testing.T) {
	for _, bad := range [][3]string{
		{"", "--cap 0", "--cap must be a whole number from 1"},
		{"", "--cap many", "--cap must be a whole number"},
		{"CAPSVC_LEASE=30", "", "CAPSVC_LEASE must be a duration with its unit"},
		{"", "--pool zai", "--pool must be NAME=N"},
		{"", "--pool zai=1 --pool ZAI=2", "two caps"},
		{"", "--pool zai/=1", "is required"},
		{"", "--order lifo", "fifo or fair"},
		{"", "--per token", "--per must be subagent or request"},
		{"", "--rate zai=60", `--rate for "zai" needs a unit`},
		{"", "--adapt maybe", "on or off"},
		{"", "--user-cap zai=0", "from 1 up"},
		{"", "--state-file state.json --redis redis://127.0.0.1:1", "embedded store"},
		{"", "--prefix a{b}", "braces"},
		{"", "--caps 1", "--help"},
		{"", "--toke=s3cr3t", "--help"},
		{"", "--listen 7420", "HOST:PORT"},
		{"", "--listen :0", "needs --token"},
		{"", "--listen :0 --token s3cr3t", "needs --redis"},
		{"", "--redis-cluster", "needs --redis"},
		{"", "--redis localhost:6379", "redis://"},
		{"", "--redis redis://:s3cr3t/x@127.0.0.1:1", "--redis"},
		{"", "--redis redis://:s3cr3t@127.0.0.1:1?colour=red", "--redis"},
		{"", "--tokens-file /no/such/file", "--tokens-file"},
		{"", "--tokens-file " + os.DevNull, "capsvc token"},
		{"", "--tls-cert cert.pem", "--tls-key"},
	} {
		output, code := run(bad[0], strings.Fields("--listen 127.0.0.1:0 "+bad[1])...)
		if code != 2 || !strings.Contains(output, bad[2]) || strings.Contains(output, "s3cr3t") {
			t.Errorf("%s %s: exit %d: %s", bad[0], bad[1], code, output)
		}
	}
}

func TestHelpAndVersionShowNoSecret(t *testing.T) {
	for flag, want := range map[string]string{"--help": "--user-cap", "--version": "capsvc "} {
		output, code := run("CAPSVC_TOKEN=s3cr3t CAPSVC_REDIS=redis://:s3cr3t@127.0.0.1:1", flag)
		if code != 0 || !strings.Contains(output, want) || strings.Contains(output, "s3cr3t") {
			t.Errorf("%s: exit %d: %s", flag, code, output)
		}
	}
}

func TestUserCapComesFromFlagThenItsVariableThenOpencodesVariable(t *testing.T) {
	for want, s := range map[int]*harness.Service{
		1: startWith(t, []string{"CAPSVC_USER_CAP=3", "CAPSVC_POOL= other=1, P=9 ,"}, "--user-cap=1"),
		2: startWith(t, []string{"OPENCODE_SUBAGENT_MAX=lots", "CAPSVC_POOL="}),
		3: startWith(t, []string{"OPENCODE_SUBAGENT_MAX= 3\r"}),
		5: startWith(t, []string{"OPENCODE_SUBAGENT_MAX=3", "CAPSVC_USER_CAP=5", "CAPSVC_POOL= other=1, P=9 ,"}),
	} {
		for i := range want {
			acquire(s, fmt.Sprint(i), "")
		}
		if got := acquire(s, "last", ""); !strings.Contains(got, fmt.Sprintf(`"user_cap","position":1,"cap":%d`, want)) {
			t.Errorf("want a user cap of %d: %s", want, got)
		}
	}
}

func TestAPoolSettingIsAFlagForEveryPoolOrForOne(t *testing.T) {
	s := startWith(t, []string{"CAPSVC_RATE= Zai = 60 per minute ,\r\n", "OPENCODE_SUBAGENT_MAX=5"},
		"--per=request", "--per=local=subagent", "--order=zai=fifo", "--user-cap=zai=3", "--adapt=off", "--adapt=zai=on")
	acquire(s, "a", "")
	status := read(http.Get(s.URL + "/slots?format=text"))
	for _, want := range []string{
		"local: 0 of 4 held, 0 waiting\n  cap 4 (flag), order fifo (flag), per subagent (flag)\n  user cap 5 (flag), rate none (flag), adapt off (flag)",
		"p: 1 of 4 held, 0 waiting\n  cap 4 (flag), order fair (flag), per request (flag)\n  user cap none (flag), rate none (flag), adapt off (flag)",
		"zai: 0 of 4 held, 0 waiting\n  cap 4 (flag), order fifo (flag), per request (flag)\n  user cap 3 (flag), rate 60/m (flag), adapt on (flag)",
	} {
		if !strings.Contains(status, want) {
			t.Errorf("want %q in:\n%s", want, status)
		}
	}
}

func TestShutdownAnswersParkedRequests(t *testing.T) {
	s := startWith(t, nil, "--cap=1", "--lease=10m")
	acquire(s, "holder", "")
	answer := make(chan string)
	go func() { answer <- acquire(s, "waiter", `,"wait_ms":300000`) }()
	redistest.Until(t, "the waiter parks", func() bool {
		return strings.Contains(read(http.Get(s.URL+"/metrics")), "capsvc_parked_requests 1")
	})
	if err := s.Stop(syscall.SIGTERM); err != nil {
		t.Error(err)
	}
	if got := <-answer; !strings.HasPrefix(got, "202") {
		t.Error(got)
	}
}

func TestMadeTokenWorksOverTLS(t *testing.T) {
	donor := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts it
	defer donor.Close()
	key, _ := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	line, _ := run("", "token", "lead", "--admin")
	args := []string{}
	for flag, content := range map[string][]byte{
		"tls-cert":    pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}),
		"tls-key":     pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		"tokens-file": []byte(line),
	} {
		path := filepath.Join(t.TempDir(), flag)
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		args = append(args, "--"+flag, path)
	}
	s := startWith(t, nil, args...)
	url := strings.Replace(s.URL, "https://", "https://:"+strings.Fields(line)[0]+"@", 1)
	if got := read(donor.Client().Get(url + "/v1/me")); !strings.Contains(got, `"user":"lead","admin":true`) {
		t.Error(got)
	}
}

func TestSlowClientIsDroppedButALongPollIsNot(t *testing.T) {
	s := startWith(t, nil, "--cap=1")
	acquire(s, "holder", "")
	for _, start := range []string{"GET /slots HT", "POST /v1/acquire HTTP/1.1\r\nHost: localhost\r\nContent-Length: 50\r\n\r\n{"} {
		conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(conn, start)
		defer func() {
			_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
			if _, err := io.ReadAll(conn); err != nil {
				t.Errorf("%q was left open: %v", start, err)
			}
			conn.Close()
		}()
	}
	if got := acquire(s, "waiter", `,"wait_ms":12000`); !strings.HasPrefix(got, "202") {
		t.Error(got)
	}
}

func TestOversizedHeadersAreRefused(t *testing.T) {
	request, _ := http.NewRequest(http.MethodGet, startWith(t, nil).URL+"/healthz", nil)
	request.Header.Set("Cookie", strings.Repeat("x", 40<<10))
	if got := read(http.DefaultClient.Do(request)); !strings.HasPrefix(got, "431") {
		t.Error(got)
	}
}
