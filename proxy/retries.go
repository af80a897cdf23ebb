package proxy

import (
	"hash/maphash"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	rememberedAgents = 20_000
	// placeLasts outlasts a subagent's tool and any agent's backoff.
	placeLasts = time.Hour
	// cutOffLasts is how soon after an eviction a request is taken for the retry of the evicted one.
	cutOffLasts = 30 * time.Second
)

// retries remembers of each agent what its next request needs from its last.
type retries struct{ byAgent *lru.Cache[uint64, memory] }

type memory struct {
	place int64
	// answered is set once the request has been served, so the next is no retry.
	answered bool
	cutOff   bool
	at       time.Time
}

func newRetries() retries {
	byAgent, _ := lru.New[uint64, memory](rememberedAgents) // It fails only on a size below 1.
	return retries{byAgent}
}

// A retry links one request to the same agent's last and next.
type retry struct {
	retries
	key  uint64
	from caller
}

func (r retries) of(user string, from caller) retry {
	return retry{r, maphash.Comparable(hashSeed, [2]string{user, from.id}), from}
}

// place is the place to ask for, or 0. A retry keeps its place. So does all of a subagent's work,
// which makes begun work finish first. A main agent keeps one from each prompt to the next, and
// is therefore ahead of the subagents that it starts.
func (r retry) place() int64 {
	last, _ := r.byAgent.Get(r.key)
	if time.Since(last.at) > placeLasts || last.answered && (r.from.role == unknownAgent || r.from.prompted) {
		return 0
	}
	return last.place
}

// keepPlace must be called as soon as the place is known: a retry may come before the proxy has
// seen the last try hang up.
func (r retry) keepPlace(place int64) { r.byAgent.Add(r.key, memory{place: place, at: time.Now()}) }

func (r retry) noteAnswered(place int64) {
	r.byAgent.Add(r.key, memory{place: place, answered: true, at: time.Now()})
}

// noteCutOff is for an answer that an eviction has broken off. Its status has been sent, so
// the agent can only be told to stop when it retries.
func (r retry) noteCutOff() { r.byAgent.Add(r.key, memory{cutOff: true, at: time.Now()}) }

// wasCutOff is true once after noteCutOff.
func (r retry) wasCutOff() bool {
	last, _ := r.byAgent.Get(r.key)
	return last.cutOff && r.byAgent.Remove(r.key) && time.Since(last.at) < cutOffLasts
}
