package client

import (
	"context"
	"time"
)

// wallClock is a variable so that a test can put the machine to sleep.
var wallClock = func() time.Time { return time.Now().Round(0) }

// An instant is a reading of both clocks. The monotonic one stands still while the machine
// sleeps, and the wall clock can be set back.
type instant struct{ monotonic, wall time.Time }

func readClocks() instant { return instant{time.Now(), wallClock()} }

// elapsed believes the clock that has gone further.
func (i instant) elapsed() time.Duration {
	return max(time.Since(i.monotonic), wallClock().Sub(i.wall))
}

// sleepUntil says whether ctx is still live at that time.
func sleepUntil(ctx context.Context, when time.Time) bool {
	if pause := time.Until(when); pause > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
	return ctx.Err() == nil
}
