package redisgate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"sync"

	"capsvc/wire"
)

const stateFormat = 1

// A stateFile keeps what the embedded store must remember across a restart.
// With no path it remembers nothing.
type stateFile struct {
	path string

	mu      sync.Mutex
	pools   map[string]savedPool
	unsaved bool
}

type savedState struct {
	Format int                  `json:"format"`
	Pools  map[string]savedPool `json:"pools"`
}

type savedPool struct {
	Settings wire.Settings `json:"settings,omitzero"`
	// InUse says that the pool may have had holders when the service stopped.
	InUse bool `json:"in_use,omitempty"`
}

func openStateFile(path string) (*stateFile, error) {
	f := &stateFile{path: path, pools: map[string]savedPool{}}
	var saved savedState
	err := readJSONFile(path, stateFormat, &saved)
	var v validator
	for name, pool := range saved.Pools {
		pool.Settings = v.settings(pool.Settings, func(setting string) string { return fmt.Sprintf("%s of %q", setting, name) })
		f.pools[v.pool("a pool's name", name)] = pool
	}
	if err = cmp.Or(err, v.err()); err != nil {
		return nil, fmt.Errorf("cannot read the stored settings in %s: %w; mend the file, or move it away to start without them", path, err)
	}
	return f, nil
}

func (f *stateFile) pool(name string) savedPool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.pools[name]
}

// settings returns a pool's saved settings, as older than any that are stored from now on.
func (f *stateFile) settings(name string) storedSettings {
	if saved := f.pool(name).Settings; saved != (wire.Settings{}) {
		return storedSettings{stamp: "1", json: encodeChanges(saved)}
	}
	return storedSettings{}
}

func (f *stateFile) update(name string, change func(*savedPool)) {
	if f.path == "" {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	pool := f.pools[name]
	if change(&pool); pool == f.pools[name] {
		return
	}
	if f.pools[name], f.unsaved = pool, true; pool == (savedPool{}) {
		delete(f.pools, name)
	}
}

// noteReply takes in what an execution showed of a pool, and saves it.
func (f *stateFile) noteReply(name string, r reply) error {
	var err error
	changed := false
	f.update(name, func(pool *savedPool) {
		before := *pool
		if r.stored.stamp != "" {
			pool.Settings = wire.Settings{}
			err = json.Unmarshal([]byte(r.stored.json), &pool.Settings)
		}
		// It is cleared only when the pool stops, so that a busy pool costs one write.
		pool.InUse = pool.InUse || len(r.events) > 0
		changed = *pool != before
	})
	if err != nil || !changed {
		return err
	}
	return f.save()
}

// noteStop takes in that this Gate stops serving a pool.
func (f *stateFile) noteStop(name string, empty bool) {
	f.update(name, func(pool *savedPool) { pool.InUse = pool.InUse && !empty })
}

// save writes the file, if it is out of date.
func (f *stateFile) save() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.unsaved {
		return nil
	}
	text, _ := json.MarshalIndent(savedState{Format: stateFormat, Pools: f.pools}, "", "  ") // plain values cannot fail
	if err := replaceFile(f.path, text); err != nil {
		return err
	}
	f.unsaved = false
	return nil
}
