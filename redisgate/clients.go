package redisgate

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"capsvc/wire"
)

// This file keeps the list of who was heard from. A call only notes its client in memory,
// and the notes go to Redis every few seconds.

const (
	// maxClients is the most that are listed. Those heard from longest ago give way.
	maxClients     = 5000
	clientsKeptFor = 24 * time.Hour
)

// sightings has when each client was last heard from, of those not yet stored.
type sightings struct {
	mu   sync.Mutex
	when map[wire.Client]time.Time
}

// NoteClient notes that a client has just been heard from. One with a name that no ticket could have is left out.
func (g *Gate) NoteClient(client wire.Client) {
	var v validator
	client.User, client.Program = v.name("", client.User, maxName), v.name("", client.Program, maxName)
	if client.Version = v.text("", client.Version, maxName); v.problem == "" {
		g.sightings.note(client, time.Now())
	}
}

func (s *sightings) note(client wire.Client, at time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if earlier, known := s.when[client]; (known || len(s.when) < maxClients) && at.After(earlier) {
		s.when[client] = at
	}
}

func (s *sightings) take() map[wire.Client]time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := maps.Clone(s.when)
	clear(s.when)
	return taken
}

// storeSightings moves the notes to Redis, or else keeps them for the next try.
func (g *Gate) storeSightings(ctx context.Context) error {
	g.addingUp.Lock() // so that Clients does not read while another caller has the notes in hand
	defer g.addingUp.Unlock()
	taken := g.sightings.take()
	if len(taken) == 0 {
		return nil
	}
	now, err := g.now(ctx)
	if err == nil {
		var members []redis.Z
		for c, at := range taken {
			members = append(members, redis.Z{Member: c.User + "\t" + c.Program + "\t" + c.Version, Score: float64(now - time.Since(at).Milliseconds())})
		}
		err = g.use(ctx, func(ctx context.Context) error {
			added, err := g.redis.ZAddGT(ctx, g.clientsKey(), members...).Result()
			// An idle plugin calls every few seconds, which is no reason to write a file each time.
			if added > 0 || g.draining.Load() {
				g.history.noteChange()
			}
			if err == nil {
				err = g.redis.ZRemRangeByRank(ctx, g.clientsKey(), 0, -maxClients-1).Err()
			}
			if redis.IsOOMError(err) {
				return nil // Redis works, and this list matters too little to keep trying
			}
			return err
		})
	}
	if err != nil {
		for client, at := range taken {
			g.sightings.note(client, at)
		}
	}
	return err
}

// Clients lists who was heard from in the last day by any replica, the latest first.
func (g *Gate) Clients(ctx context.Context) ([]wire.Client, error) {
	if err := g.storeSightings(ctx); err != nil {
		return nil, err
	}
	now, err := g.now(ctx)
	if err != nil {
		return nil, err
	}
	var members []redis.Z
	err = g.use(ctx, func(ctx context.Context) (err error) {
		lastDay := &redis.ZRangeBy{Min: strconv.FormatInt(now-clientsKeptFor.Milliseconds(), 10), Max: "+inf"}
		members, err = g.redis.ZRangeByScoreWithScores(ctx, g.clientsKey(), lastDay).Result()
		return err
	})
	clients := []wire.Client{}
	for _, member := range slices.Backward(members) {
		r := newRow(member.Member.(string))
		clients = append(clients, wire.Client{User: r.text(), Program: r.text(), Version: r.text(), AgoMS: max(0, now-int64(member.Score))})
	}
	return clients, err
}
