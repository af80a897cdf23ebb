package faults

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

var (
	// liveKeys exist only while a pool has tickets.
	liveKeys = []string{"tickets", "leases", "holders", "queue", "lanes", "ready", "users", "rotation"}
	poolKeys = append([]string{"record", "markers", "old-markers", "served", "recent", "journal", "journal-taken", "usage"}, liveKeys...)
)

func keyOf(pool, name string) string { return "capsvc:{" + pool + "}:" + name }

// A footprint is what the replica that never restarts uses at rest.
type footprint struct {
	goroutines, files int
	heapMB            float64
}

// footprint takes the least of many readings, whose own garbage makes the collector run.
func (c *chaos) footprint() footprint {
	c.http.CloseIdleConnections()
	least := func(name string, readings int) float64 {
		value := math.Inf(1)
		for range readings {
			value = min(value, c.metric(c.replicas[0], name))
		}
		return value
	}
	return footprint{
		heapMB:     least("go_memstats_heap_alloc_bytes", 100) / 1e6,
		goroutines: int(least("go_goroutines", 5)),
		files:      int(least("process_open_fds", 5)),
	}
}

func (c *chaos) returnsTo(before footprint) {
	// go-redis keeps a few connections, with their buffers, once it has needed them, and the compressor of usage its own.
	// A scrape counts its own goroutines, of which there are up to two more at some moments.
	const spareFiles, spareMB, spareGoroutines = 8, 3, 2
	c.until(fmt.Sprintf("the replica is back to %+v", before), func() bool {
		after := c.footprint()
		c.t.Logf("replica before %+v, after %+v", before, after)
		return after.goroutines <= before.goroutines+spareGoroutines && after.files <= before.files+spareFiles && after.heapMB <= before.heapMB+spareMB
	})
	c.until("Redis has no key of a ticket, and no journal", func() bool {
		return !slices.ContainsFunc(c.redis.primary.keys("*"), func(key string) bool {
			name := key[strings.LastIndex(key, ":")+1:]
			return slices.Contains(liveKeys, name) || strings.HasPrefix(name, "journal")
		})
	})

	// One batch of calls may pass the bound on markers before they are rotated.
	const markers = 25_000 + 128
	kept := map[string]struct {
		measure string
		bound   int64
	}{
		"pools": {"scard", int64(len(c.ledgers))}, "record": {"strlen", 1000},
		"markers": {"hlen", markers}, "old-markers": {"hlen", markers}, "recent": {"llen", 20},
		"usage": {"hlen", 2*(1500+300+744+32) + 2}, "pools-with-usage": {"scard", int64(len(c.ledgers))}, "clients": {"zcard", 5000},
	}
	for _, key := range c.redis.primary.keys("*") {
		k, expected := kept[key[strings.LastIndex(key, ":")+1:]]
		if !expected {
			c.t.Errorf("Redis is left with %s", key)
			continue
		}
		size := c.redis.primary.do(k.measure, key).(int64)
		c.t.Logf("Redis keeps %s: %s %d, %d bytes", key, k.measure, size, c.redis.primary.do("memory", "usage", key))
		if size > k.bound {
			c.t.Errorf("%s is past its bound of %d", key, k.bound)
		}
	}
}
