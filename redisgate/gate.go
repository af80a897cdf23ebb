package redisgate

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"capsvc/wire"
)

// A Gate is one replica's way into the pools. Its methods may be called concurrently.
// Unless a context ended, their errors are *wire.Error, or else a bug.
type Gate struct {
	cfg    Config
	redis  connection
	opened time.Time
	name   string // tells this Gate's calls from other replicas'

	ctx   context.Context // of the goroutines below, until Close
	stop  context.CancelFunc
	tasks sync.WaitGroup

	polls      atomic.Int64
	parked     atomic.Int64
	changes    atomic.Int64
	draining   atomic.Bool
	started    atomic.Bool
	lastLog    atomic.Int64               // when a Redis error was last logged, in Unix seconds
	unfit      atomic.Pointer[wire.Error] // why this Redis can never serve, if so
	slow       atomic.Bool                // whether it answers, but slowly
	infoBarred atomic.Bool                // whether it bars INFO in scripts

	state       *stateFile
	readyChecks singleflight.Group
	timeouts    chan struct{}
	listings    chan struct{} // has a value for each listing under way

	history   historyFile
	sightings sightings
	newlyUsed atomic.Int64        // pools that have got their first usage since it was last trimmed
	addingUp  sync.Mutex          // held while history is being stored in Redis
	reporting *semaphore.Weighted // held while usage is being reported

	mu         sync.Mutex // guards these, and each pool's inbox and what it shares
	pools      map[string]*pool
	journalled map[string]bool // the pools that may have usage to add up
}

// Open starts a Gate. It fails on a bad setting, or a Redis that can never serve as it is
// set up, but not because Redis is unreachable: calls then fail until it is back.
func Open(ctx context.Context, cfg Config) (*Gate, error) {
	if err := cfg.clean(); err != nil {
		return nil, err
	}
	state, err := openStateFile(cfg.StateFile)
	if err != nil {
		return nil, err
	}
	conn, err := connect(cfg.Redis, cfg.Cluster)
	if err != nil {
		return nil, err
	}
	g := &Gate{
		cfg: cfg, redis: conn, opened: time.Now(), name: rand.Text()[:8], state: state,
		timeouts: make(chan struct{}, 1), listings: make(chan struct{}, maxListings), pools: map[string]*pool{},
		history: historyFile{path: historyPath(cfg.StateFile)}, sightings: sightings{when: map[wire.Client]time.Time{}},
		reporting: semaphore.NewWeighted(1), journalled: map[string]bool{},
	}
	if err := g.history.restore(g); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	g.ctx, g.stop = context.WithCancel(context.WithoutCancel(ctx))
	if conn.embedded == nil {
		if info := g.inspect(ctx); g.unfit.Load() != nil {
			return nil, errors.Join(g.unfit.Load(), g.Close())
		} else if strings.HasPrefix(infoField(info, "maxmemory_policy"), "allkeys") {
			cfg.Log.Warn("Redis may evict capsvc's keys, and each loss pauses a pool: set maxmemory-policy to noeviction")
		}
		g.started.Store(true)
		g.tasks.Go(g.staySubscribed)
		g.tasks.Go(g.followRedis)
		g.tasks.Go(g.followSlowness)
	}
	g.tasks.Go(g.keepHistory)
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(cfg.Pools)), maps.Keys(state.pools)) {
		g.watch(name)
	}
	return g, nil
}

// Parked is the number of calls that are parked in this Gate.
func (g *Gate) Parked() int64 { return g.parked.Load() }

// Changes grows whenever a snapshot may have changed in more than its ages, or may fail.
func (g *Gate) Changes() int64 { return g.changes.Load() }

// Drain prepares for shutdown. Parked calls are answered with where they stand, later
// ones do not park, and no lease is cut, since callers are about to move to another replica.
func (g *Gate) Drain() {
	g.draining.Store(true)
	g.sendToAll((*pool).recheckAll)
}

// Close fails the calls that are left and stops the Gate. Tickets stay in Redis.
func (g *Gate) Close() error {
	last, cancel := context.WithTimeout(g.ctx, time.Second)
	defer cancel()
	g.updateHistory(last)
	g.mu.Lock()
	g.stop()
	for _, p := range g.pools {
		p.wakeUp()
	}
	g.mu.Unlock()
	err := g.redis.Close()
	g.tasks.Wait()
	return errors.Join(err, g.state.save(), g.history.save(g))
}
