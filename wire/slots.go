package wire

// Where a setting came from.
const (
	FromFlag  = "flag"
	FromStore = "stored"
)

// Slots is a snapshot of pools, sorted by name.
type Slots struct {
	Pools []Pool `json:"pools"`
}

// A Pool is one provider's slots. Its lists may be cut short; its counts are not.
type Pool struct {
	Name       string `json:"name"`
	Cap        int    `json:"cap"`
	Held       int    `json:"held"`
	Waiting    int    `json:"waiting"`
	Order      string `json:"order"`
	Per        string `json:"per"`
	UserCap    int    `json:"user_cap,omitempty"`
	Paused     bool   `json:"paused"`
	Recovering bool   `json:"recovering"`
	// FlagsDiffer is set while live replicas have different flags for the pool.
	FlagsDiffer bool `json:"flags_differ,omitempty"`
	// Problem is why the pool cannot be read. Nothing but its Name is known then.
	Problem string  `json:"problem,omitempty"`
	Source  Source  `json:"source"`
	Models  []Model `json:"models"`
	Holders []Entry `json:"holders"`
	Queue   []Entry `json:"queue"`
	Recent  []Entry `json:"recent"`
}

// Source says of each setting, by its JSON name, whether it is FromFlag or FromStore.
type Source map[string]string

// A Model is in use in a pool, or has a cap of its own there.
type Model struct {
	Name    string `json:"name"`
	Cap     int    `json:"cap,omitempty"`
	Source  string `json:"source,omitempty"`
	Held    int    `json:"held"`
	Waiting int    `json:"waiting"`
}

// An Entry is a ticket as a snapshot lists it.
type Entry struct {
	ID       string `json:"id"`
	User     string `json:"user"`
	Model    string `json:"model"`
	Label    string `json:"label"`
	Priority string `json:"priority,omitempty"`
	AgeMS    int64  `json:"age_ms"`
	WaitedMS int64  `json:"waited_ms"`
	HeldMS   int64  `json:"held_ms"`
	AgoMS    int64  `json:"ago_ms,omitempty"`
	Position int    `json:"position,omitempty"`
	// Reason is why the ticket waits, or why it finished.
	Reason string `json:"reason,omitempty"`
	// Why puts a waiter's Reason into words.
	Why string `json:"why,omitempty"`
}
