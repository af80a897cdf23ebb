package redisgate

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"capsvc/internal/redistest"
	"capsvc/wire"
)

// clockedScript is the script with its one read of the clock in the test's hands.
var clockedScript = redis.NewScript(strings.Replace(scriptText, "call('TIME')", "flags.clock", 1))

// A clockedPool executes the script alone, at times that the test chooses, with no goroutine sweeping beside it.
type clockedPool struct {
	t      *testing.T
	redis  connection
	target target
	now    int64
}

func eachStore(t *testing.T, test func(t *testing.T, address string)) {
	t.Run("embedded", func(t *testing.T) { test(t, Embedded) })
	t.Run("redis", func(t *testing.T) { test(t, redistest.Start(t).URL()) })
}

func newClockedPool(t *testing.T, address, pool string, cfg Config) *clockedPool {
	conn, err := connect(address, false)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	const start = 1_800_000_000_000
	g := &Gate{cfg: cfg, redis: conn, opened: time.UnixMilli(start)}
	return &clockedPool{t: t, redis: conn, target: g.target(pool), now: start}
}

func (r *clockedPool) try(calls ...*call) (reply, error) {
	clocked := r.target
	clocked.flags = fmt.Sprintf(`{"clock":["%d","%d"],%s`, r.now/1000, r.now%1000*1000, r.target.flags[1:])
	return clocked.execute(r.t.Context(), r.redis, clockedScript, calls)
}

func (r *clockedPool) execute(calls ...*call) reply {
	r.t.Helper()
	reply, err := r.try(calls...)
	if err != nil {
		r.t.Fatal(err)
	}
	return reply
}

func (r *clockedPool) list() wire.Pool {
	reply := r.execute(&call{op: "list", args: []any{MaxListed}})
	p, err := parseListing("", reply.answers[0], reply.now, MaxListed)
	if err != nil {
		r.t.Fatal(err)
	}
	return p
}

func (r *clockedPool) status(answer string) wire.Status {
	r.t.Helper()
	parsed, err := parseTicketAnswer(answer)
	if err != nil {
		r.t.Fatal(err)
	}
	return parsed.Status
}

func (r *clockedPool) key(name string) string { return r.target.keys[slices.Index(keyNames, name)] }

func (r *clockedPool) keysInUse() (names []string) {
	for _, name := range keyNames {
		if r.redis.Exists(r.t.Context(), r.key(name)).Val() == 1 {
			names = append(names, name)
		}
	}
	return names
}

func pollCall(op, caller string, t wire.Ticket) *call {
	return &call{op: op, poll: &poll{ticket: t, caller: caller}}
}

func eachClockedPool(t *testing.T, test func(t *testing.T, r *clockedPool)) {
	eachStore(t, func(t *testing.T, address string) {
		cfg := DefaultConfig()
		cfg.Defaults.Cap, cfg.Recovery = wire.To(1), 500*time.Millisecond
		r := newClockedPool(t, address, "p", cfg)
		r.execute()
		r.now += cfg.Recovery.Milliseconds()
		r.execute()
		test(t, r)
	})
}

func (r *clockedPool) acquire(id, user string) wire.Status {
	return r.status(r.execute(pollCall("acquire", "x", wire.Ticket{ID: id, User: user, UserCap: 2})).answers[0])
}

func releaseCall(id string) *call { return &call{op: "release", args: []any{id, ""}} }

// fill queues n tickets of seven users.
func (r *clockedPool) fill(n int) {
	var calls []*call
	for i := range n {
		c := pollCall("acquire", "x", wire.Ticket{ID: fmt.Sprint("t", i), User: fmt.Sprint("u", i%7), UserCap: 2})
		c.poll.parksWhile = wire.Waiting
		calls = append(calls, c)
	}
	for batch := range slices.Chunk(calls, maxBatch) {
		r.execute(batch...)
	}
}

// catchUp executes the script for as long as it asks to be, and returns the number of executions.
func (r *clockedPool) catchUp() (executions int) {
	for executions = 1; r.execute().activity == behind; executions++ {
	}
	return executions
}
