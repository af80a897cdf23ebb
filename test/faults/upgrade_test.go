package faults

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"capsvc/internal/redistest"
	"capsvc/test/harness"
)

// releasedCommit is version 0.1.0.
const releasedCommit = "3a22b79"

func buildReleased(t *testing.T) (binary string) {
	dir := t.TempDir()
	run := func(in, program string, args ...string) error {
		cmd := exec.Command(program, args...)
		cmd.Dir = in
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s needs the released commit in this checkout, and Go: %w: %s", cmd, err, output)
		}
		return nil
	}
	redistest.SkipOutsideCI(t, run(harness.Root(), "git", "archive", "--output", filepath.Join(dir, "source.tar"), releasedCommit))
	must(t, run(dir, "tar", "-xf", "source.tar"))
	must(t, run(dir, "go", "build", "-buildvcs=false", "-o", "capsvc", "./cmd/capsvc"))
	return filepath.Join(dir, "capsvc")
}

// One pool stays full throughout, one is under load, and one is idle.
func TestARollingUpgradeFromTheReleasedVersionKeepsSettingsHoldersAndOrder(t *testing.T) {
	released, redis, d := buildReleased(t), startRedis(t), newDeploymentWithToken(t)
	for range 3 {
		d.addReplicaOf(released, nil, "--redis", redis.URL(), "--lease", shortLease.String())
	}
	d.storeSettings(d.replicas[0], "idle")
	d.set(d.replicas[0], "full", map[string]any{"cap": 1})
	d.set(d.replicas[0], "loaded", map[string]any{"cap": 3})
	finished := ticketIn("full", "finished")
	d.wantStatus(http.StatusOK, d.replicas[0], "/v1/release", finished)
	loaded := newLedger(t, "loaded")
	loaded.cap = 3
	load := d.startLoad(rand.New(rand.NewPCG(1, 0)), loaded)
	full := d.poolOfOne("full")

	for i, r := range d.replicas {
		must(t, r.Stop(syscall.SIGTERM))
		r.binary = harness.Binary()
		r.start()
		if i == 0 {
			time.Sleep(shortLease + time.Second) // a slow roll, in which the old replicas refuse the converted pools
		}
		full.addJob()
		full.releaseOldest()
		load.untilEveryPoolGrants()
	}
	load.stop()
	full.servesEveryoneInOrder()
	d.untilSettingsListed("idle")
	d.wantStatus(http.StatusGone, d.replicas[0], "/v1/acquire", finished)

	redis.do("flushall")
	d.untilSettingsListed("idle")
}
