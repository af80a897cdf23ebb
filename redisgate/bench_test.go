package redisgate

import (
	"fmt"
	"strconv"
	"testing"

	"capsvc/internal/redistest"
	"capsvc/wire"
)

// BenchmarkScript gives Redis's CPU time for a grant, its acquire and its release, with
// 48 tickets queued for 16 slots, by how many grants share an execution.
func BenchmarkScript(b *testing.B) {
	for _, perBatch := range []int{1, 4, 16} {
		b.Run(fmt.Sprint(perBatch, " a batch"), func(b *testing.B) {
			cfg := DefaultConfig()
			cfg.Defaults.Cap, cfg.Recovery = wire.To(16), 0
			conn, err := connect(redistest.Start(b).URL(), false)
			if err != nil {
				b.Fatal(err)
			}
			defer conn.Close()
			target := (&Gate{cfg: cfg, redis: conn, state: &stateFile{}}).target("p")
			cpu := func() (seconds float64) {
				for _, field := range []string{"used_cpu_user", "used_cpu_sys"} {
					part, _ := strconv.ParseFloat(conn.InfoMap(b.Context(), "cpu").Item("CPU", field), 64)
					seconds += part
				}
				return seconds
			}
			before, n := cpu(), 0
			for b.Loop() {
				var batch []*call
				for range perBatch {
					c := pollCall("acquire", "x", wire.Ticket{ID: fmt.Sprintf("%036d", n), User: fmt.Sprint("user-", n%2), UserCap: 16})
					c.poll.parksWhile = wire.Waiting
					if batch, n = append(batch, c), n+1; n > 64 {
						batch = append(batch, release(fmt.Sprintf("%036d", n-65)))
					}
				}
				if _, err := target.execute(b.Context(), conn, script, execution{hearsClient: true, batch: batch}); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric((cpu()-before)*1e6/float64(n), "redis-µs/grant")
		})
	}
}
