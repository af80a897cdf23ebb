// Package faults breaks capsvc's replicas, its Redis and the network between them, and
// judges the outcome from what clients were told. docs/failures.md says what to expect.
package faults

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/redis/go-redis/v9/logging"

	"capsvc/internal/redistest"
)

func TestMain(m *testing.M) {
	logging.Disable()
	// These tests mostly wait for leases and pauses, so more can run at once than there are cores.
	// Those that keep a core busy do not call t.Parallel, or they would make the others' clients late.
	_ = flag.Set("test.parallel", "24")
	os.Exit(m.Run())
}

func freeAddr(t testing.TB) string { return fmt.Sprint("127.0.0.1:", redistest.FreePort(t)) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
