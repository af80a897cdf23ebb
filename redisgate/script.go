package redisgate

import (
	"cmp"
	"context"
	"embed"
	"regexp"
	"strings"

	"github.com/redis/go-redis/v9"
)

var (
	//go:embed scripts.lua
	mainText string
	//go:embed lua
	parts embed.FS

	// Redis has no way for one script to load another, so the parts are joined here.
	scriptText = regexp.MustCompile(`-- include \w+\.lua`).ReplaceAllStringFunc(mainText, readPart)
	script     = redis.NewScript(scriptText)
)

func readPart(includeLine string) string {
	text, err := parts.ReadFile("lua/" + strings.TrimPrefix(includeLine, "-- include "))
	if err != nil {
		panic(err) // both are built in, so no test would pass
	}
	return string(text)
}

// An execution is what the script is given, beside its target. scripts.lua explains each part.
type execution struct {
	hearsClient   bool
	replicationID string
	seen          version
	stored        storedSettings
	batch         []*call // empty for a sweep
}

func (t target) execute(ctx context.Context, client redis.Scripter, script *redis.Script, e execution) (reply, error) {
	const argsPerCall = 13 // at the most
	args := append(make([]any, 0, argsPerCall*(1+len(e.batch))),
		t.flags, t.settings, e.hearsClient, e.replicationID,
		cmp.Or(e.seen.epoch, "0"), e.seen.revision, cmp.Or(e.stored.stamp, "0"), e.stored.json,
	)
	for _, c := range e.batch {
		args = c.appendArgs(args)
	}
	rows, err := script.Run(ctx, client, t.keys, args...).StringSlice()
	if err != nil {
		return reply{}, err
	}
	return parseReply(rows, len(e.batch))
}

// execute runs the script, with Redis's replication id if the script may not ask for that
// itself, as on Redis Cloud. Asking from here costs a round trip, so it is the second choice.
func (g *Gate) execute(t target, e execution) (r reply, err error) {
	if g.infoBarred.Load() {
		err = g.use(g.ctx, func(ctx context.Context) (err error) {
			e.replicationID, err = g.redis.replicationID(ctx, t.keys[0])
			return err
		})
		if err != nil {
			return reply{}, err
		}
	}
	barred := false
	err = g.use(g.ctx, func(ctx context.Context) (err error) {
		r, err = t.execute(ctx, g.redis, script, e)
		if barred = redis.HasErrorPrefix(err, "NOINFO"); barred {
			return nil
		}
		return err
	})
	if barred {
		g.infoBarred.Store(true)
		return g.execute(t, e)
	}
	return r, err
}
