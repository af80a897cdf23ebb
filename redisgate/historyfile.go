package redisgate

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"
)

const (
	historyFormat = 1
	// After a save the file rests for restPerByte of its size, but for no longer than longestRest.
	restPerByte = 50 * time.Microsecond
	longestRest = time.Minute
)

// A historyFile keeps the embedded store's usage and list of clients across a restart. It lies
// beside the state file and not in it, because a grant may have to wait for that to be written.
// With no path it keeps nothing.
type historyFile struct {
	path    string
	unsaved atomic.Bool
	rested  time.Time // no save is due before then
	failing bool
}

type savedHistory struct {
	Format int `json:"format"`
	// Usage has each pool's hash of that name.
	Usage map[string]map[string][]byte `json:"usage"`
	// Clients has the members and scores of that sorted set.
	Clients map[string]float64 `json:"clients"`
}

func historyPath(stateFile string) string {
	if stateFile == "" {
		return ""
	}
	return strings.TrimSuffix(stateFile, filepath.Ext(stateFile)) + ".usage.json"
}

// restore puts what the file has into the Gate's store, which must be empty.
func (f *historyFile) restore(g *Gate) error {
	var saved savedHistory
	if err := readJSONFile(f.path, historyFormat, &saved); err != nil {
		return fmt.Errorf("cannot read the usage in %s: %w; move the file away to start without it", f.path, err)
	}
	// The store's own methods fail only for a key of another type.
	store := g.redis.embedded
	for pool, fields := range saved.Usage {
		_, _ = store.SetAdd(g.historyIndexKey(), pool)
		for field, value := range fields {
			store.HSet(g.poolKey(pool, "usage"), field, string(value))
		}
	}
	for member, score := range saved.Clients {
		_, _ = store.ZAdd(g.clientsKey(), score, member)
	}
	return nil
}

func (f *historyFile) noteChange() { f.unsaved.Store(true) }

// saveIfRested saves a larger file less often, to spare the disk. It logs a lasting failure once.
func (f *historyFile) saveIfRested(g *Gate) {
	if time.Now().Before(f.rested) {
		return
	}
	err := f.save(g)
	if err != nil && !f.failing {
		g.cfg.Log.Error("usage will not outlast a restart", "error", err)
	}
	f.failing = err != nil
}

// save writes the file, if it is out of date. It reads the store a field at a time, so that grants go on.
func (f *historyFile) save(g *Gate) error {
	if f.path == "" || !f.unsaved.Swap(false) {
		return nil
	}
	// The store's own methods fail only for a key that does not exist.
	store, saved := g.redis.embedded, savedHistory{Format: historyFormat, Usage: map[string]map[string][]byte{}}
	saved.Clients, _ = store.SortedSet(g.clientsKey())
	pools, _ := store.Members(g.historyIndexKey())
	for _, pool := range pools {
		key := g.poolKey(pool, "usage")
		fields, _ := store.HKeys(key)
		saved.Usage[pool] = map[string][]byte{}
		for _, field := range fields {
			saved.Usage[pool][field] = []byte(store.HGet(key, field))
		}
	}
	text, _ := json.Marshal(saved) // plain values cannot fail
	f.rested = time.Now().Add(min(time.Duration(len(text))*restPerByte, longestRest))
	err := replaceFile(f.path, text)
	if err != nil {
		f.noteChange()
	}
	return err
}
