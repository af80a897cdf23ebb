package redisgate

import (
	"context"
	_ "embed"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"capsvc/usage"
)

// This file turns a pool's journal into its usage.
//
// The script that grants also appends to the journal, in the same atomic step, so each grant is
// there once. Adding up is slow by comparison, and is done here, every few seconds: take the
// journal, read it, add it to the stored periods, and store those. Any replica may do that at any
// time. Of two that overlap only the first stores, and one that dies leaves what it took for the next.
//
// The periods are fields of the hash "usage", as package usage describes them. It has two more:
//
//	additions    how many have been stored
//	counted_to   until when the time of those who still hold slots has been counted

var (
	//go:embed journal_take.lua
	takeText string
	//go:embed journal_store.lua
	storeText string

	takeJournal, storeSums = redis.NewScript(takeText), redis.NewScript(storeText)
)

const (
	// journalPage keeps each exchange with Redis well under a millisecond.
	journalPage = 200
	// longestGapMS bounds the held time that one addition counts. Only a stop of every
	// replica leaves a longer gap, and who held what then is not known.
	longestGapMS = 5 * 60_000
	// additionTries is how often an addition is begun, if other replicas keep storing theirs first.
	additionTries = 5
)

// An addition is what a pool's journal adds to its usage.
type addition struct {
	sheet          usage.Sheet
	countedTo, now int64
}

// addUpJournal brings a pool's usage up to the present.
func (g *Gate) addUpJournal(ctx context.Context, pool string) (err error) {
	g.addingUp.Lock()
	defer g.addingUp.Unlock()
	for try, current := 0, false; try < additionTries && !current && err == nil; try++ {
		current, err = g.tryAddition(ctx, pool)
	}
	return err
}

func (g *Gate) tryAddition(ctx context.Context, pool string) (current bool, err error) {
	takenKey, usageKey := g.poolKey(pool, "journal-taken"), g.poolKey(pool, "usage")
	var rows []string
	err = g.use(ctx, func(ctx context.Context) (err error) {
		keys := []string{g.poolKey(pool, "journal"), takenKey, usageKey, g.poolKey(pool, "holders")}
		rows, err = takeJournal.Run(ctx, g.redis, keys).StringSlice()
		return err
	})
	if err != nil {
		return false, err
	}
	header, holders := newRow(rows[0]), rows[1:]
	additions, a := header.text(), addition{sheet: usage.Sheet{}, countedTo: header.int64(), now: header.int64()}
	taken, leftOver := header.flag(), header.flag()
	if err := header.end(); err != nil || !taken && len(holders) == 0 {
		return true, err
	}
	if err := g.readJournal(ctx, takenKey, a.addEntry); err != nil {
		return false, err
	}
	for ; len(holders) > 0; holders = holders[2:] {
		user, _, _ := strings.Cut(holders[0], "\t")
		granted, _ := strconv.ParseFloat(holders[1], 64) // Redis wrote it as a number
		a.addHold(user, int64(granted)/1000, a.now)
	}
	fields, err := a.sheet.Sums(g.usageReader(ctx, pool))
	if err != nil {
		return false, err
	}
	args := []any{additions, taken}
	for field, value := range fields {
		args = append(args, field, value)
	}
	if !leftOver {
		args = append(args, "counted_to", a.now)
	}
	err = g.use(ctx, func(ctx context.Context) (err error) {
		if current, err = storeSums.Run(ctx, g.redis, []string{takenKey, usageKey}, args...).Bool(); err == nil {
			g.newlyUsed.Add(g.redis.SAdd(ctx, g.historyIndexKey(), pool).Val()) // if that fails, the next addition does it
		}
		return err
	})
	g.history.noteChange()
	return current && !leftOver, err
}

func (g *Gate) readJournal(ctx context.Context, key string, add func(entry string) error) error {
	for first := int64(0); ; first += journalPage {
		var entries []string
		err := g.use(ctx, func(ctx context.Context) (err error) {
			entries, err = g.redis.LRange(ctx, key, first, first+journalPage-1).Result()
			if redis.HasErrorPrefix(err, "WRONGTYPE") {
				return nil // storing removes it
			}
			return err
		})
		for _, entry := range entries {
			// To fail would keep this entry, and so stop all later usage from being added.
			if err := add(entry); err != nil {
				g.cfg.Log.Error("leaving an entry out of the usage", "error", err)
			}
		}
		if err != nil || len(entries) < journalPage {
			return err
		}
	}
}

// addEntry reads an entry as the head of scripts.lua describes it.
func (a addition) addEntry(entry string) error {
	first, rest, _ := strings.Cut(entry, "\n")
	r := newRow(first)
	at, sample := r.int64(), usage.Sample{Held: r.int(), Waiting: r.int(), Cap: r.int(), Limit: r.int(), Throttled: r.int64()}
	if err := r.end(); err != nil {
		return err
	}
	a.sheet.Sample(at, sample)
	for text := range strings.Lines(rest) {
		r := newRow(strings.TrimSuffix(text, "\n"))
		kind, user, from, to := r.oneOf(Granted, "held"), r.text(), r.int64(), r.int64()
		if err := r.end(); err != nil {
			return err
		}
		if kind == Granted {
			a.sheet.Grant(at, user, millis(from, to))
		} else {
			a.addHold(user, from/1000, to/1000)
		}
	}
	return nil
}

// addHold adds the part of a hold that has not been counted yet.
func (a addition) addHold(user string, from, to int64) {
	a.sheet.Hold(user, max(from, a.countedTo, to-longestGapMS), to)
}
