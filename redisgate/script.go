package redisgate

import (
	"context"
	_ "embed"
	"strings"

	"github.com/redis/go-redis/v9"
)

var (
	//go:embed scripts.lua
	rulesText string
	//go:embed listing.lua
	listingText string
	//go:embed migrate.lua
	migrateText string

	// Redis has no way for one script to load another, so the parts are joined here.
	scriptText = strings.NewReplacer("-- include listing.lua", listingText, "-- include migrate.lua", migrateText).Replace(rulesText)
	script     = redis.NewScript(scriptText)
)

// execute sends a batch of calls to the script, or none for a sweep.
func (t target) execute(ctx context.Context, client redis.Scripter, script *redis.Script, batch []*call) (reply, error) {
	args := []any{t.flags}
	for _, c := range batch {
		args = c.appendArgs(args)
	}
	rows, err := script.Run(ctx, client, t.keys, args...).StringSlice()
	if err != nil {
		return reply{}, err
	}
	return parseReply(rows, len(batch))
}
