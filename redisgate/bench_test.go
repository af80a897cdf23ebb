package redisgate

import (
	"fmt"
	"strconv"
	"testing"

	"capsvc/internal/redistest"
	"capsvc/wire"
)

// BenchmarkScript gives Redis's CPU time for a grant, its acquire and its release, with
// 48 tickets queued for 16 slots, by how many grants share a run.
func BenchmarkScript(b *testing.B) {
	for _, perRun := range []int{1, 4, 16} {
		b.Run(fmt.Sprint(perRun, " a run"), func(b *testing.B) {
			cfg := DefaultConfig()
			cfg.Cap, cfg.Recovery = 16, 0
			conn, err := connect(redistest.Start(b).URL(), false)
			if err != nil {
				b.Fatal(err)
			}
			defer conn.Close()
			target := (&Gate{cfg: cfg, redis: conn}).target("p")
			cpu := func() (seconds float64) {
				for _, field := range []string{"used_cpu_user", "used_cpu_sys"} {
					part, _ := strconv.ParseFloat(conn.InfoMap(b.Context(), "cpu").Item("CPU", field), 64)
					seconds += part
				}
				return seconds
			}
			before, n := cpu(), 0
			for b.Loop() {
				var args []any
				for range perRun {
					c := claimCall("acquire", "x", wire.Ticket{ID: fmt.Sprintf("%036d", n), User: fmt.Sprint("user-", n%2), UserCap: 16})
					c.claim.parksWhile = wire.Waiting
					if args, n = c.appendArgs(args, false), n+1; n > 64 {
						args = releaseCall(fmt.Sprintf("%036d", n-65)).appendArgs(args, false)
					}
				}
				if _, err := target.run(b.Context(), conn, script, args); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric((cpu()-before)*1e6/float64(n), "redis-µs/grant")
		})
	}
}
