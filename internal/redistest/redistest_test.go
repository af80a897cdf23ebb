package redistest

import (
	"context"
	"net"
	"os/exec"
	"strconv"
	"sync"
	"testing"
)

func TestNothingAnswersOnAFreePortWhileOtherTestsStartPrograms(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	var starters sync.WaitGroup
	defer starters.Wait()
	defer stop()
	for range 4 {
		starters.Go(func() {
			for ctx.Err() == nil {
				_ = exec.Command("true").Run()
			}
		})
	}
	for range 500 {
		if conn, err := net.Dial("tcp", "127.0.0.1:"+strconv.Itoa(FreePort(t))); err == nil {
			t.Fatalf("something answered on %s", conn.RemoteAddr())
		}
	}
}
