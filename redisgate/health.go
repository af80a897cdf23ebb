package redisgate

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"

	"capsvc/wire"
)

// This file finds out whether Redis is one that can serve, and whether it does.

// inspect looks for a server that can never serve as it is set up. Calls fail with that
// cause until a later inspection finds it mended. A Redis that does not answer is not judged.
func (g *Gate) inspect(ctx context.Context) (info string) {
	ctx, cancel := context.WithTimeout(ctx, g.timeout())
	defer cancel()
	info, err := g.redis.Info(ctx).Result()
	var cause string
	switch version := infoField(info, "redis_version"); {
	case redis.IsAuthError(err) || redis.IsPermissionError(err):
		cause = fmt.Sprintf("check the user and password in --redis, and that user's ACL: %v", err)
	case infoField(info, "cluster_enabled") == "1" && !g.cfg.Cluster:
		cause = "--redis names a Cluster node: add --redis-cluster"
	case infoField(info, "cluster_enabled") == "0" && g.cfg.Cluster, err != nil && strings.Contains(err.Error(), "cluster support disabled"):
		cause = "--redis names a server that is no Cluster node: leave out --redis-cluster"
	case strings.Contains(info, "_mode:sentinel"):
		cause = "--redis names a Sentinel: add ?master_name=NAME to the URL"
	case tooOld(version):
		cause = fmt.Sprintf("--redis names Redis %s, which lacks commands that capsvc needs: use Redis 7.0 or later, or Valkey", version)
	default:
		g.unfit.Store(nil)
		return info
	}
	if earlier := g.unfit.Swap(wire.Errorf(wire.RedisUnreachable, "%s", cause)); earlier == nil && g.started.Load() {
		g.cfg.Log.Error("cannot use Redis", "error", cause)
	}
	return info
}

func infoField(info, name string) string {
	_, rest, _ := strings.Cut(info, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

// tooOld says whether a version of Redis is from before ZADD LT, which came in 6.2.
func tooOld(version string) bool {
	var major, minor int
	_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
	return err == nil && (major < 6 || major == 6 && minor < 2)
}

// Ready reports whether this Gate can grant, by taking and releasing a slot of a scratch pool.
func (g *Gate) Ready(ctx context.Context) error {
	// Anybody may ask, so those who ask together share one answer.
	select {
	case result := <-g.readyChecks.DoChan("", func() (any, error) { return nil, g.checkReady() }):
		return result.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// scratchPools have names that no client can give. Their keys fall in different quarters of a Cluster.
var scratchPools = []string{"/ready-a", "/ready-b", "/ready-c", "/ready-d"}

// checkReady is content with one node of a Cluster: the pools on it can be served.
func (g *Gate) checkReady() (err error) {
	pools := scratchPools
	if !g.cfg.Cluster {
		pools = pools[:1]
	}
	results := make(chan error, len(pools))
	for _, pool := range pools {
		go func() { results <- g.tryScratchPool(pool) }()
	}
	for range pools {
		if err = <-results; err == nil {
			break
		}
	}
	return err
}

// tryScratchPool has the script grant, adopt, release and publish, and then removes the pool.
// A full Redis refuses the acquire, and is ready all the same: it still grants to its
// waiters, and could never drain if releases were kept away from it.
func (g *Gate) tryScratchPool(pool string) error {
	flags := g.scriptFlags(pool)
	flags.Recovery, flags.Channel, flags.Scratch = 0, g.channel()+pool, true
	t, granted, adopted := g.targetWith(flags), wire.Ticket{ID: rand.Text(), User: g.name}, wire.Ticket{ID: rand.Text(), User: g.name}
	_, err := g.execute(t, execution{batch: []*call{
		{op: "acquire", poll: &poll{ticket: granted}},
		{op: "renew", poll: &poll{ticket: adopted}},
		releaseCall(wire.Release{Ticket: adopted}, AnyTicket),
	}})
	if err != nil {
		return err
	}
	return g.use(g.ctx, func(ctx context.Context) error { return g.redis.Unlink(ctx, t.keys...).Err() })
}
