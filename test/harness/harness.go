// Package harness runs the capsvc binary for black-box tests.
package harness

import (
	"bufio"
	"cmp"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// Root is the project's folder.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(file, "..", "..", "..")
}

// Binary is $CAPSVC_BIN, else what `make build` made.
func Binary() string {
	return cmp.Or(os.Getenv("CAPSVC_BIN"), filepath.Join(Root(), "bin", "capsvc"))
}

// Command prepares capsvc with none of the developer's own capsvc settings.
func Command(args ...string) *exec.Cmd {
	cmd := exec.Command(Binary(), args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	return cmd
}

// A Service is a serving capsvc process. It ends with its test.
type Service struct {
	URL string
	Cmd *exec.Cmd

	logPath string
}

// Start serves on a free loopback port, unless args has its own --listen.
func Start(t testing.TB, args ...string) *Service {
	t.Helper()
	return StartCommand(t, Command(append([]string{"--listen", "127.0.0.1:0"}, args...)...))
}

// StartCommand runs a prepared command and returns once it says where it listens.
func StartCommand(t testing.TB, cmd *exec.Cmd) *Service {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "capsvc.log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd.Stderr = log
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v (run `make build` first)", err)
	}
	s := &Service{Cmd: cmd, logPath: log.Name()}
	t.Cleanup(s.Kill)
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	_, url, ok := strings.Cut(line, " listening on ")
	if !ok {
		t.Fatalf("capsvc did not start: %s%s", line, s.Log())
	}
	go func() { _, _ = io.Copy(io.Discard, stdout) }()
	s.URL = strings.TrimSpace(url)
	return s
}

// Log is what the service has written to standard error.
func (s *Service) Log() string {
	text, _ := os.ReadFile(s.logPath)
	return string(text)
}

// Kill is kill -9.
func (s *Service) Kill() { _ = s.Stop(os.Kill) }

// Stop sends a signal and waits for the process to exit.
func (s *Service) Stop(signal os.Signal) error {
	if err := s.Cmd.Process.Signal(signal); err != nil {
		return err
	}
	return s.Cmd.Wait()
}
