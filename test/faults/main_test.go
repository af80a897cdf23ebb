// Package faults breaks capsvc's replicas, its Redis and the network between them, and
// judges the outcome from what clients were told. docs/failures.md says what to expect.
package faults

import (
	"flag"
	"os"
	"testing"

	"github.com/redis/go-redis/v9/logging"
)

func TestMain(m *testing.M) {
	logging.Disable()
	// These tests mostly wait for leases and pauses, so more can run at once than there are cores.
	_ = flag.Set("test.parallel", "32")
	os.Exit(m.Run())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
