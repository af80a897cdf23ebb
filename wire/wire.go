// Package wire holds capsvc's vocabulary: what callers send and what they are told.
// The gate, the HTTP API and the command line share these types, and their JSON
// form is the public contract. Durations are in milliseconds.
package wire

import "fmt"

// A Ticket asks for one slot, and is named by its caller.
type Ticket struct {
	Pool    string `json:"pool"`
	ID      string `json:"id"`
	User    string `json:"user,omitempty"`
	Model   string `json:"model,omitempty"`
	Label   string `json:"label,omitempty"`
	UserCap int    `json:"user_cap,omitempty"`
	// Priority is High, Normal or Low. Empty is Normal.
	Priority string `json:"priority,omitempty"`
	// Within names a holder in the same pool whose work this is part of. That holder
	// lends its slot to one such ticket at a time.
	Within string `json:"within,omitempty"`
	// Proxy is PersonalProxy or TeamProxy on a ticket that a proxy takes for one request.
	// If it borrows, it and its lender use the rate once, and only its own release is learned from.
	Proxy string `json:"proxy,omitempty"`
	// Place comes from an earlier Status, and puts the ticket where that one stood.
	Place int64 `json:"place,omitempty"`
	// WaitMS is how long the call may park. At most half the lease is waited.
	WaitMS int64 `json:"wait_ms,omitempty"`
}

// A Release gives a ticket up, and may report that the provider refused its request.
// Of the Ticket it needs Pool and ID, and for a report under a fresh id, Model.
type Release struct {
	Ticket
	// Throttled says that the request was answered with 429, 503 or 529.
	Throttled bool `json:"throttled,omitempty"`
	// RetryAfterMS is how long the provider asked to wait, if it did.
	RetryAfterMS int64 `json:"retry_after_ms,omitempty"`
}

// The priorities of a ticket. A higher one always goes first.
const (
	High   = "high"
	Normal = "normal"
	Low    = "low"
)

// The kinds of proxy. A team's does not trust its callers.
const (
	PersonalProxy = "personal"
	TeamProxy     = "team"
)

// The states of a ticket. The last two are markers of a finished one.
const (
	Waiting  = "waiting"
	Held     = "held"
	Released = "released"
	Ended    = "ended"
)

// Why a ticket waits.
const (
	PoolFull     = "pool_full"
	ModelFull    = "model_full"
	UserCap      = "user_cap"
	Paused       = "paused"
	Recovering   = "recovering"
	LearnedLimit = "learned_limit"
	CoolingDown  = "cooling_down"
	RateLimited  = "rate"
)

// Why a ticket finished, beside Released.
const (
	Cancelled = "cancelled"
	Evicted   = "evicted"
	Lapsed    = "lapsed"
)

// A Status is where a ticket stands.
type Status struct {
	State    string `json:"state"`
	Reason   string `json:"reason,omitempty"`
	Position int    `json:"position,omitempty"`
	// Cap and Held describe the limit that a waiter's Reason names.
	Cap     int   `json:"cap,omitempty"`
	Held    int   `json:"held,omitempty"`
	Place   int64 `json:"place,omitempty"`
	LeaseMS int64 `json:"lease_ms,omitempty"`
	// Why puts a waiter's Reason into words.
	Why string `json:"why,omitempty"`
	// Per is what a slot is held for in this pool.
	Per string `json:"per,omitempty"`
	// Over is set while an adopted ticket is above a cap.
	Over bool `json:"over,omitempty"`
}

// An Eviction names one ticket of a pool, or all of one user's.
type Eviction struct {
	Pool string `json:"pool"`
	ID   string `json:"id,omitempty"`
	User string `json:"user,omitempty"`
	// DryRun ends nothing, and only counts.
	DryRun bool `json:"dry_run,omitempty"`
}

// Evictions is the answer to an Eviction.
type Evictions struct {
	Evicted int `json:"evicted"`
}

// A Removal is the answer to removing a pool.
type Removal struct {
	Removed string `json:"removed"`
}

// The codes of an Error.
const (
	BadRequest       = "bad_request"
	Unauthorized     = "unauthorized"
	Forbidden        = "forbidden"
	NotFound         = "not_found"
	MethodNotAllowed = "method_not_allowed"
	Conflict         = "conflict"
	TooLarge         = "too_large"
	Limit            = "limit"
	Internal         = "internal"
	RedisUnreachable = "redis_unreachable"
	RedisFull        = "redis_full"
)

// An Error is the body of every refusal.
type Error struct {
	Code    string `json:"error"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an Error whose message should say what to change.
func Errorf(code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}
