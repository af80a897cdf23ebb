//go:build unix

// Package cli tests the subcommands through the binary, against a real service.
package cli

import (
	"bytes"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"capsvc/client"
	"capsvc/internal/redistest"
	"capsvc/test/harness"
	"capsvc/wire"
)

// A fixture is a service, and a folder from which commands are run against it.
type fixture struct {
	*testing.T
	service  *harness.Service
	url, dir string
	env      []string
}

// newFixture serves with a cap of 1, and leases too long to lapse by accident.
func newFixture(t *testing.T, args ...string) *fixture {
	f := fixtureAt(t, "")
	f.serve(args...)
	return f
}

func fixtureAt(t *testing.T, url string) *fixture {
	t.Parallel()
	return &fixture{T: t, url: url, dir: t.TempDir()}
}

func (f *fixture) serve(args ...string) {
	f.service = harness.Start(f.T, append([]string{"--cap", "1", "--user-cap", "100", "--recovery", "0s", "--lease", "10m"}, args...)...)
	f.url = f.service.URL
}

// serveAgain starts a service that remembers nothing, where the last one was.
func (f *fixture) serveAgain(args ...string) {
	f.serve(append([]string{"--listen", strings.TrimPrefix(f.url, "http://")}, args...)...)
}

func (f *fixture) api() *client.Client {
	c, err := client.New(f.url, "")
	f.must(err)
	return c
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// acquire queues a ticket in pool p, as another client would.
func (f *fixture) acquire(ticket wire.Ticket) wire.Status {
	f.Helper()
	ticket.Pool = "p"
	status, err := f.api().Acquire(f.Context(), ticket)
	f.must(err)
	return status
}

func (f *fixture) release(id string) {
	f.Helper()
	_, err := f.api().Release(f.Context(), "p", id)
	f.must(err)
}

func (f *fixture) pool() wire.Pool {
	f.Helper()
	slots, err := f.api().Slots(f.Context(), "p", 100)
	f.must(err)
	if len(slots.Pools) == 0 {
		return wire.Pool{}
	}
	return slots.Pools[0]
}

func (f *fixture) until(condition string, holds func() bool) {
	f.Helper()
	redistest.Until(f.T, condition, holds)
}

func (f *fixture) untilPoolHas(held, waiting int) {
	f.Helper()
	f.until(strconv.Itoa(held)+" hold and "+strconv.Itoa(waiting)+" wait", func() bool {
		pool := f.pool()
		return pool.Held == held && pool.Waiting == waiting
	})
}

func (f *fixture) untilParked(calls int) {
	f.Helper()
	f.until(strconv.Itoa(calls)+" calls are parked", func() bool {
		response, err := http.Get(f.url + "/metrics")
		f.must(err)
		defer response.Body.Close()
		var text bytes.Buffer
		_, _ = text.ReadFrom(response.Body)
		return strings.Contains(text.String(), "\ncapsvc_parked_requests "+strconv.Itoa(calls)+"\n")
	})
}

// file is what commands have written to a file in the fixture's folder.
func (f *fixture) file(name string) string {
	text, _ := os.ReadFile(filepath.Join(f.dir, name))
	return string(text)
}

func (f *fixture) untilFile(name string) string {
	f.Helper()
	f.until(name+" is written", func() bool { return strings.HasSuffix(f.file(name), "\n") })
	return strings.TrimSpace(f.file(name))
}

func (f *fixture) write(name, text string) {
	f.must(os.WriteFile(filepath.Join(f.dir, name), []byte(text), 0o600))
}

// writeProgram leaves the writing to a shell. A process that another test is starting would
// hold a file of ours open for a moment, and then it cannot be run.
func (f *fixture) writeProgram(name, text string) {
	writer := exec.Command("sh", "-c", `cat >"$0" && chmod +x "$0"`, filepath.Join(f.dir, name))
	writer.Stdin = strings.NewReader(text)
	f.must(writer.Run())
}

// await is a script that ends once the test has written a file, or has removed its folder.
func await(name string) string {
	return "until [ -e " + name + ` ] || [ ! -d "$PWD" ]; do sleep 0.05; done`
}

// untilGone waits for the process whose id is in a file to end.
func (f *fixture) untilGone(pidFile string) {
	f.Helper()
	pid := f.untilFile(pidFile)
	f.until(pidFile+" has ended", func() bool { return !isRunning(pid) })
}

func isRunning(pid string) bool {
	state, _ := exec.Command("ps", "-o", "state=", "-p", pid).Output()
	return len(state) > 0 && state[0] != 'Z'
}

// A process is a running capsvc command.
type process struct {
	*exec.Cmd
	f        *fixture
	out, err string // names of files
	done     chan struct{}
}

// command prepares capsvc with no terminal. Scripts find the binary in $CAPSVC.
func (f *fixture) command(args ...string) *process {
	p := &process{Cmd: harness.Command(args...), f: f, done: make(chan struct{})}
	p.Dir, p.SysProcAttr = f.dir, &syscall.SysProcAttr{Setsid: true}
	p.Env = append(append(p.Env, "CAPSVC_URL="+f.url, "CAPSVC="+harness.Binary()), f.env...)
	create := func() (*os.File, string) {
		file, err := os.CreateTemp(f.dir, "stream")
		f.must(err)
		f.Cleanup(func() { file.Close() })
		return file, filepath.Base(file.Name())
	}
	p.Stdout, p.out = create()
	p.Stderr, p.err = create()
	return p
}

func (p *process) start() *process {
	p.f.Helper()
	p.f.must(p.Start())
	go func() { _ = p.Wait(); close(p.done) }()
	p.f.Cleanup(func() { _ = p.Process.Kill(); <-p.done })
	return p
}

func (f *fixture) capsvc(args ...string) *process { return f.command(args...).start() }

func runArgs(script string, flags ...string) []string {
	return append(append([]string{"run", "--pool", "p"}, flags...), "--", "sh", "-c", script)
}

// run starts a shell script under capsvc run, in pool p.
func (f *fixture) run(script string, flags ...string) *process {
	return f.capsvc(runArgs(script, flags...)...)
}

// exits waits for the process, and checks its code. Death by a signal is -1.
func (p *process) exits(code int) *process {
	p.f.Helper()
	p.f.until("capsvc exits", func() bool {
		select {
		case <-p.done:
			return true
		default:
			return false
		}
	})
	if got := p.ProcessState.ExitCode(); got != code {
		p.f.Fatalf("%q exited with %d, want %d\n%s", p.Args[1:], got, code, p.f.file(p.err))
	}
	return p
}

func (p *process) prints(texts ...string) *process { p.f.Helper(); return p.writes(p.out, texts) }
func (p *process) says(texts ...string) *process   { p.f.Helper(); return p.writes(p.err, texts) }

func (p *process) writes(stream string, texts []string) *process {
	p.f.Helper()
	found := 0
	defer func() {
		if found < len(texts) {
			p.f.Logf("%q wrote:\n%s", p.Args[1:], p.f.file(stream))
		}
	}()
	for _, text := range texts {
		p.f.until("capsvc writes "+text, func() bool { return strings.Contains(p.f.file(stream), text) })
		found++
	}
	return p
}

func (f *fixture) equal(got, want any) {
	f.Helper()
	if got != want {
		f.Errorf("got %#v, want %#v", got, want)
	}
}
