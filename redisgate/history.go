package redisgate

import (
	"context"
	"time"
)

// This file keeps the history, which is the usage and the list of clients, up to date.

const (
	historyInterval = 5 * time.Second
	trimInterval    = time.Hour
)

// keepHistory runs until Close. Its failures are logged where they happen, and the next round tries again.
func (g *Gate) keepHistory() {
	update, trim := time.Tick(historyInterval), time.Tick(trimInterval)
	for {
		select {
		case <-g.ctx.Done():
			return
		case <-trim:
			_ = g.trimUsage(g.ctx)
		case <-update:
			g.updateHistory(g.ctx)
			if g.newlyUsed.Load() > int64(g.cfg.MaxPools/10) {
				_ = g.trimUsage(g.ctx)
			}
			g.history.saveIfRested(g)
		}
	}
}

func (g *Gate) updateHistory(ctx context.Context) {
	g.mu.Lock()
	pools := g.journalled
	g.journalled = map[string]bool{}
	g.mu.Unlock()
	for name := range pools {
		if g.addUpJournal(ctx, name) != nil {
			g.mu.Lock()
			g.journalled[name] = true
			g.mu.Unlock()
		}
	}
	_ = g.storeSightings(ctx)
}
