package faults

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"capsvc/internal/redistest"
)

// skewedRedis is a Redis whose clock the returned function sets apart from everyone
// else's. A preloaded library cannot reach a Go program's clock, but a Redis that is a day
// ahead is the same to capsvc and its clients as being a day behind themselves.
func skewedRedis(t *testing.T) (*redisServer, func(time.Duration)) {
	if runtime.GOOS != "linux" {
		t.Skip("setting Redis's clock needs LD_PRELOAD")
	}
	dir := t.TempDir()
	library, file := filepath.Join(dir, "skew.so"), filepath.Join(dir, "offset")
	if output, err := exec.Command("cc", "-shared", "-fPIC", "-o", library, "testdata/skew.c").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	redis := startRedis(t)
	write := func(offset time.Duration) {
		must(t, os.WriteFile(file+".new", fmt.Appendf(nil, "%+d\n", int(offset.Seconds())), 0o600))
		must(t, os.Rename(file+".new", file))
	}
	write(0)
	redis.Env = []string{"LD_PRELOAD=" + library, "SKEW_FILE=" + file}
	redis.Restart()
	return redis, func(offset time.Duration) {
		write(offset)
		redistest.Until(t, "Redis has the wrong time", func() bool {
			return (time.Until(redis.client.Time(t.Context()).Val()) - offset).Abs() < time.Minute
		})
	}
}

var skews = map[string]time.Duration{"ahead": 24 * time.Hour, "behind": -24 * time.Hour}

func TestClocksThatAreADayApartChangeNothing(t *testing.T) {
	t.Parallel()
	for name, offset := range skews {
		t.Run("Redis "+name, func(t *testing.T) {
			t.Parallel()
			redis, skew := skewedRedis(t)
			skew(offset)
			p := deploy(t, "--redis", redis.URL()).fullPool("p")
			redis.do("flushall")
			p.servesEveryoneInOrder()
		})
	}
}

func TestAJumpOfTheRedisClockCostsNoSlotAndNoPlace(t *testing.T) {
	t.Parallel()
	for name, offset := range skews {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			redis, skew := skewedRedis(t)
			p := deploy(t, "--redis", redis.URL()).fullPool("p")
			skew(offset)
			p.servesEveryoneInOrder()
		})
	}
}

func TestTheRedisClockGoingBackDoesNotLengthenAPause(t *testing.T) {
	t.Parallel()
	redis, skew := skewedRedis(t)
	p := deploy(t, "--redis", redis.URL()).fullPool("p")
	redis.do("flushall")
	p.until("the pool pauses", func() bool { return p.listing(p.replicas[0], "p").Recovering })
	skew(skews["behind"])
	p.servesEveryoneInOrder()
}
