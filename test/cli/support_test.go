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

// A desk is a service, and a folder from which commands are run against it.
type desk struct {
	*testing.T
	service  *harness.Service
	url, dir string
	env      []string
}

// newDesk serves with a cap of 1, and leases too long to lapse by accident.
func newDesk(t *testing.T, args ...string) *desk {
	d := deskAt(t, "")
	d.serve(args...)
	return d
}

func deskAt(t *testing.T, url string) *desk {
	t.Parallel()
	return &desk{T: t, url: url, dir: t.TempDir()}
}

func (d *desk) serve(args ...string) {
	d.service = harness.Start(d.T, append([]string{"--cap", "1", "--user-cap", "100", "--recovery", "0s", "--lease", "10m"}, args...)...)
	d.url = d.service.URL
}

// serveAgain starts a service that remembers nothing, where the last one was.
func (d *desk) serveAgain(args ...string) {
	d.serve(append([]string{"--listen", strings.TrimPrefix(d.url, "http://")}, args...)...)
}

func (d *desk) api() *client.Client {
	c, err := client.New(d.url, "")
	d.must(err)
	return c
}

func (d *desk) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

// take queues a ticket in pool p, as another client would.
func (d *desk) take(ticket wire.Ticket) wire.Status {
	d.Helper()
	ticket.Pool = "p"
	status, err := d.api().Acquire(d.Context(), ticket)
	d.must(err)
	return status
}

func (d *desk) give(id string) {
	d.Helper()
	_, err := d.api().Release(d.Context(), "p", id)
	d.must(err)
}

func (d *desk) pool() wire.Pool {
	d.Helper()
	slots, err := d.api().Slots(d.Context(), "p", 100)
	d.must(err)
	if len(slots.Pools) == 0 {
		return wire.Pool{}
	}
	return slots.Pools[0]
}

func (d *desk) until(claim string, holds func() bool) {
	d.Helper()
	redistest.Until(d.T, claim, holds)
}

func (d *desk) untilPoolHas(held, waiting int) {
	d.Helper()
	d.until(strconv.Itoa(held)+" hold and "+strconv.Itoa(waiting)+" wait", func() bool {
		pool := d.pool()
		return pool.Held == held && pool.Waiting == waiting
	})
}

func (d *desk) untilRenewIsParked() {
	d.Helper()
	d.until("a renew is parked", func() bool {
		response, err := http.Get(d.url + "/metrics")
		d.must(err)
		defer response.Body.Close()
		var text bytes.Buffer
		_, _ = text.ReadFrom(response.Body)
		return strings.Contains(text.String(), "\ncapsvc_parked_requests 1\n")
	})
}

// file is what commands have written to a file in the desk's folder.
func (d *desk) file(name string) string {
	text, _ := os.ReadFile(filepath.Join(d.dir, name))
	return string(text)
}

func (d *desk) untilFile(name string) string {
	d.Helper()
	d.until(name+" is written", func() bool { return strings.HasSuffix(d.file(name), "\n") })
	return strings.TrimSpace(d.file(name))
}

func (d *desk) write(name, text string) {
	d.must(os.WriteFile(filepath.Join(d.dir, name), []byte(text), 0o600))
}

// await is a script that ends once the test has written a file, or has removed its folder.
func await(name string) string {
	return "until [ -e " + name + ` ] || [ ! -d "$PWD" ]; do sleep 0.05; done`
}

// untilGone waits for the process whose id is in a file to end.
func (d *desk) untilGone(pidFile string) {
	d.Helper()
	pid := d.untilFile(pidFile)
	d.until(pidFile+" has ended", func() bool {
		state, _ := exec.Command("ps", "-o", "state=", "-p", pid).Output()
		return len(state) == 0 || state[0] == 'Z'
	})
}

// A process is a running capsvc command.
type process struct {
	*exec.Cmd
	d        *desk
	out, err string // names of files
	done     chan struct{}
}

// command prepares capsvc with no terminal. Scripts find the binary in $CAPSVC.
func (d *desk) command(args ...string) *process {
	p := &process{Cmd: harness.Command(args...), d: d, done: make(chan struct{})}
	p.Dir, p.SysProcAttr = d.dir, &syscall.SysProcAttr{Setsid: true}
	p.Env = append(append(p.Env, "CAPSVC_URL="+d.url, "CAPSVC="+harness.Binary()), d.env...)
	create := func() (*os.File, string) {
		file, err := os.CreateTemp(d.dir, "stream")
		d.must(err)
		d.Cleanup(func() { file.Close() })
		return file, filepath.Base(file.Name())
	}
	p.Stdout, p.out = create()
	p.Stderr, p.err = create()
	return p
}

func (p *process) start() *process {
	p.d.Helper()
	p.d.must(p.Start())
	go func() { _ = p.Wait(); close(p.done) }()
	p.d.Cleanup(func() { _ = p.Process.Kill(); <-p.done })
	return p
}

func (d *desk) capsvc(args ...string) *process { return d.command(args...).start() }

func runArgs(script string, flags ...string) []string {
	return append(append([]string{"run", "--pool", "p"}, flags...), "--", "sh", "-c", script)
}

// run starts a shell script under capsvc run, in pool p.
func (d *desk) run(script string, flags ...string) *process {
	return d.capsvc(runArgs(script, flags...)...)
}

// exits waits for the process, and checks its code. Death by a signal is -1.
func (p *process) exits(code int) *process {
	p.d.Helper()
	p.d.until("capsvc exits", func() bool {
		select {
		case <-p.done:
			return true
		default:
			return false
		}
	})
	if got := p.ProcessState.ExitCode(); got != code {
		p.d.Fatalf("%q exited with %d, want %d\n%s", p.Args[1:], got, code, p.d.file(p.err))
	}
	return p
}

func (p *process) prints(texts ...string) *process { p.d.Helper(); return p.writes(p.out, texts) }
func (p *process) says(texts ...string) *process   { p.d.Helper(); return p.writes(p.err, texts) }

func (p *process) writes(stream string, texts []string) *process {
	p.d.Helper()
	found := 0
	defer func() {
		if found < len(texts) {
			p.d.Logf("%q wrote:\n%s", p.Args[1:], p.d.file(stream))
		}
	}()
	for _, text := range texts {
		p.d.until("capsvc writes "+text, func() bool { return strings.Contains(p.d.file(stream), text) })
		found++
	}
	return p
}

func (d *desk) equal(got, want any) {
	d.Helper()
	if got != want {
		d.Errorf("got %#v, want %#v", got, want)
	}
}
