package client

import (
	"sync/atomic"
	"time"
)

var slept atomic.Int64

func init() {
	awake := wallClock
	wallClock = func() time.Time { return awake().Add(time.Duration(slept.Load())) }
}

// SleepMachine moves the wall clock on and leaves the monotonic one, as a laptop's sleep does.
func SleepMachine(d time.Duration) { slept.Add(int64(d)) }
