package redisgate

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"capsvc/wire"
)

//go:embed scripts.lua
var scriptText string

var script = redis.NewScript(scriptText)

// keyNames are a pool's keys, in the order that scripts.lua takes them.
var keyNames = []string{
	"record", "tickets", "leases", "holders", "queue", "lanes", "ready", "users",
	"markers", "old-markers", "served", "recent",
}

// A target is what the script needs to know of one pool.
type target struct {
	keys  []string
	flags string
}

func (g *Gate) target(pool string) target {
	var t target
	for _, name := range keyNames {
		t.keys = append(t.keys, fmt.Sprintf("%s:{%s}:%s", g.cfg.Prefix, url.PathEscape(pool), name))
	}
	models := map[string]int{}
	for name, limit := range g.cfg.Caps {
		if model, ok := strings.CutPrefix(name, pool+"/"); ok {
			models[model] = limit
		}
	}
	flags := map[string]any{
		"name": pool, "channel": g.channel(),
		"cap": cmp.Or(g.cfg.Caps[pool], g.cfg.Cap), "models": models, "order": g.cfg.Order,
		"lease": g.cfg.Lease.Milliseconds(), "grace": g.cfg.Grace.Milliseconds(), "recovery": g.cfg.Recovery.Milliseconds(),
		"max_tickets": g.cfg.MaxTickets, "max_user_tickets": g.cfg.MaxUserTickets,
	}
	if g.redis.embedded != nil {
		flags["embedded_at"] = g.opened.UnixMilli()
	} else if g.cfg.Cluster {
		flags["cluster"] = true
	}
	encoded, _ := json.Marshal(flags) // strings and numbers cannot fail
	t.flags = string(encoded)
	return t
}

// The channel has the database in its name, because Redis shares channels between them.
func (g *Gate) channel() string { return fmt.Sprintf("%s:changes:%d", g.cfg.Prefix, g.redis.db) }

// A version counts a pool's changes within an epoch. Other replicas are told of each.
type version struct {
	epoch string
	rev   int64
}

// What a pool needs after a run.
const (
	behind  = "behind"  // another run at once
	busy    = "busy"    // frequent sweeps
	retired = "retired" // nothing
)

// A reply is the outcome of one script run.
type reply struct {
	version
	changed  bool
	now      int64 // microseconds
	activity string
	events   string
	answers  []string
}

func (t target) run(ctx context.Context, client redis.Scripter, script *redis.Script, calls []any) (reply, error) {
	rows, err := script.Run(ctx, client, t.keys, append([]any{t.flags}, calls...)...).StringSlice()
	if err != nil {
		return reply{}, err
	}
	header := fields(rows[0])
	return reply{
		version: header.version(), changed: header.flag(), now: header.int64(), activity: header.text(),
		events: rows[1], answers: rows[2:],
	}, nil
}

// An event is one ticket's change of state.
type event struct {
	kind, id string
	since    int64 // when it arrived if it now holds; when it was granted, or 0, if it finished
}

func eachEvent(rows string, visit func(event)) {
	for row := range strings.Lines(rows) {
		f := fields(strings.TrimSuffix(row, "\n"))
		visit(event{kind: f.text(), id: f.text(), since: f.int64()})
	}
}

func (e event) took(now int64) time.Duration {
	if e.since == 0 {
		return -1
	}
	return time.Duration(max(0, now-e.since)) * time.Microsecond
}

// fields reads a row of the script's from left to right. Past its end it gives zeros.
type fields string

func (f *fields) text() string {
	field, rest, _ := strings.Cut(string(*f), "\t")
	*f = fields(rest)
	return field
}

func (f *fields) int64() int64 {
	text := f.text()
	if text == "" {
		return 0
	}
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func (f *fields) int() int         { return int(f.int64()) }
func (f *fields) flag() bool       { return f.text() == "1" }
func (f *fields) version() version { return version{epoch: f.text(), rev: f.int64()} }

// parseStatus reads the answer to an acquire, a renew or a release, and whether that
// call adopted the ticket.
func parseStatus(answer string) (status wire.Status, adopted bool) {
	f := fields(answer)
	switch state := f.text(); state {
	case wire.Held:
		return wire.Status{State: state, Place: f.int64(), Over: f.flag()}, f.flag()
	case wire.Waiting:
		return wire.Status{State: state, Place: f.int64(), Position: f.int(), Reason: f.text(), Cap: f.int(), Held: f.int()}, false
	default:
		return finished(f.text()), false
	}
}

func finished(reason string) wire.Status {
	if reason == wire.Released {
		return wire.Status{State: wire.Released, Reason: reason}
	}
	return wire.Status{State: wire.Ended, Reason: reason}
}

// refusal returns the error in an answer, if it is one.
func (c *Config) refusal(answer string) error {
	why, refused := strings.CutPrefix(answer, "refused\t")
	if !refused {
		return nil
	}
	switch why {
	case "owner":
		return wire.Errorf(wire.Forbidden, "that ticket is another user's; use an id of your own, or an admin's token")
	case "redis_full":
		return wire.Errorf(wire.RedisFull, "Redis is out of memory, so no new ticket is taken; free some or raise its maxmemory")
	case "pool_tickets":
		return wire.Errorf(wire.Limit, "this pool has its limit of %d tickets; wait for some to finish, or raise --max-tickets", c.MaxTickets)
	case "user_tickets":
		return wire.Errorf(wire.Limit, "this user has the limit of %d tickets in the pool; wait for some to finish, or raise --max-user-tickets", c.MaxUserTickets)
	default:
		return wire.Errorf(wire.Limit, "a pool takes at most 100 models in use, and 100 stored model caps; use fewer, or split the pool")
	}
}
