// Package redistest runs real Redis servers for tests.
package redistest

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"
)

// A Server is one redis-server process on loopback. It ends with its test.
type Server struct {
	Addr string
	Dir  string
	// Env is added to the environment at the next Restart.
	Env []string

	t    testing.TB
	args []string
	cmd  *exec.Cmd
}

// Start runs a server with no persistence, and returns once it accepts connections.
func Start(t testing.TB, args ...string) *Server {
	t.Helper()
	port := FreePort(t)
	return StartOn(t, port, append([]string{"--port", strconv.Itoa(port)}, args...)...)
}

// StartOn is Start for arguments that choose the port themselves, as TLS and Sentinel do.
//
// The program is $REDIS_SERVER, else redis-server. Without it the test is skipped,
// or fails if $CI is set.
func StartOn(t testing.TB, port int, args ...string) *Server {
	t.Helper()
	program, err := exec.LookPath(cmp.Or(os.Getenv("REDIS_SERVER"), "redis-server"))
	SkipOutsideCI(t, err)
	s := &Server{Addr: net.JoinHostPort("127.0.0.1", strconv.Itoa(port)), Dir: t.TempDir(), t: t}
	s.args = append(append([]string{program}, args...), "--bind", "127.0.0.1", "--save", "", "--dir", s.Dir)
	t.Cleanup(s.Kill)
	s.Restart()
	return s
}

// SkipOutsideCI skips a test that lacks what it needs, as err says. If $CI is set, it fails it.
func SkipOutsideCI(t testing.TB, err error) {
	t.Helper()
	switch {
	case err == nil:
	case os.Getenv("CI") != "":
		t.Fatal(err)
	default:
		t.Skip(err)
	}
}

// URL is the server's address as --redis takes it.
func (s *Server) URL() string { return "redis://" + s.Addr }

// Process is the running server, for sending signals.
func (s *Server) Process() *os.Process { return s.cmd.Process }

// Kill ends the server at once, if it runs.
func (s *Server) Kill() {
	if s.cmd != nil {
		_ = s.cmd.Process.Kill()
		_ = s.cmd.Wait()
		s.cmd = nil
	}
}

// Restart kills the server if it runs, and starts it again on the same port.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	cmd := exec.Command(s.args[0], s.args[1:]...)
	cmd.Env = append(os.Environ(), s.Env...)
	if err := cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	s.cmd = cmd
	UntilListening(s.t, s.Addr)
}

// UntilListening waits until a server accepts connections.
func UntilListening(t testing.TB, addr string) {
	t.Helper()
	Until(t, "a server listens on "+addr, func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	})
}

// givenPorts holds every port that FreePort has tried, since a stopped server may start on its port again.
var givenPorts sync.Map

// FreePort returns a loopback port that this process has not used before. It lies below the
// range from which systems number outgoing connections, so that a server can restart on it.
func FreePort(t testing.TB) int {
	t.Helper()
	var err error
	for range 100 {
		port := 10000 + rand.IntN(20000)
		if _, given := givenPorts.LoadOrStore(port, true); given {
			continue
		}
		if err = tryBinding(port); err == nil {
			return port
		}
	}
	t.Fatalf("found no free port: %v", err)
	return 0
}

// tryBinding takes a loopback port and gives it back. No program may start meanwhile: it would
// keep the socket open for a little longer, in the way of the server that the port is for.
// net.Listen will not do, because on some systems it takes the same lock.
func tryBinding(port int) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	err = syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port})
	return errors.Join(err, syscall.Close(socket))
}

// Until polls a condition, and fails the test if it is still false after 30 seconds.
func Until(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
