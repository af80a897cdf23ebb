package redisgate

import (
	"cmp"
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
	// silent keeps sweeps from counting as hearing from a client, as they do with a call parked.
	silent bool
	seen   version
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
	g := &Gate{cfg: cfg, redis: conn, state: &stateFile{}}
	return &clockedPool{t: t, redis: conn, target: g.target(pool), now: start}
}

func (r *clockedPool) try(calls ...*call) (reply, error) {
	clocked := r.target
	clocked.flags = fmt.Sprintf(`{"clock":["%d","%d"],%s`, r.now/1000, r.now%1000*1000, r.target.flags[1:])
	return clocked.execute(r.t.Context(), r.redis, clockedScript, execution{hearsClient: !r.silent, seen: r.seen, batch: calls})
}

func (r *clockedPool) execute(calls ...*call) reply {
	r.t.Helper()
	reply, err := r.try(calls...)
	if err != nil {
		r.t.Fatal(err)
	}
	return reply
}

func (r *clockedPool) list() wire.Pool { return r.listFirst(MaxListed) }

func (r *clockedPool) listFirst(limit int) wire.Pool {
	reply := r.execute(&call{op: "list", args: []any{limit}})
	p, err := parseListing("", reply.answers[0], reply.now)
	if err != nil {
		r.t.Fatal(err)
	}
	return p
}

func (r *clockedPool) status(answer, model string) wire.Status {
	r.t.Helper()
	parsed, err := parseTicketAnswer(answer, model)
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
	return r.ask("acquire", wire.Ticket{ID: id, User: user})
}

func release(id string) *call {
	return releaseCall(wire.Release{Ticket: wire.Ticket{ID: id}}, AnyTicket)
}

func refusal(id, model string, retryAfterMS int64) *call {
	return releaseCall(wire.Release{Ticket: wire.Ticket{ID: id, Model: model}, Throttled: true, RetryAfterMS: retryAfterMS}, AnyTicket)
}

// pass moves the clock on, with a sweep every 250 ms.
func (r *clockedPool) pass(ms int64) {
	for end := r.now + ms; r.now < end; r.execute() {
		r.now = min(r.now+250, end)
	}
}

// ask acquires or renews, and gives the answer.
func (r *clockedPool) ask(op string, t wire.Ticket) wire.Status {
	r.t.Helper()
	silent := r.silent
	defer func() { r.silent = silent }()
	r.silent = false
	return r.status(r.execute(pollCall(op, "x", t)).answers[0], t.Model)
}

// want acquires, and checks the state, or for a waiter its reason.
func (r *clockedPool) want(t wire.Ticket, outcome string) wire.Status {
	r.t.Helper()
	got := r.ask("acquire", t)
	if cmp.Or(got.Reason, got.State) != outcome {
		r.t.Fatalf("%s: got %+v, want %s", t.ID, got, outcome)
	}
	return got
}

// serveAll releases the holders until there are none, and gives all their ids in order.
func (r *clockedPool) serveAll() (served []string) {
	for holders := r.list().Holders; len(holders) > 0; holders = r.list().Holders {
		var releases []*call
		for _, id := range ids(holders) {
			served, releases = append(served, id), append(releases, release(id))
		}
		r.execute(releases...)
	}
	return served
}

func ids(entries []wire.Entry) (ids []string) {
	for _, e := range entries {
		ids = append(ids, e.ID)
	}
	return ids
}

// otherReplica is the same pool under other flags.
func (r *clockedPool) otherReplica(adjust func(*Config)) *clockedPool {
	other, cfg := *r, DefaultConfig()
	adjust(&cfg)
	other.target = (&Gate{cfg: cfg, redis: r.redis, state: &stateFile{}}).target("p")
	return &other
}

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
