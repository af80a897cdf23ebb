package wire

// Where a setting came from.
const (
	FromFlag  = "flag"
	FromStore = "stored"
)

// Slots is a snapshot of pools, sorted by name. Whoever shows it to a person puts the idle ones last.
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
	Rate       Rate   `json:"rate,omitempty"`
	Adapt      bool   `json:"adapt"`
	Paused     bool   `json:"paused"`
	Recovering bool   `json:"recovering"`
	// FlagsDiffer is set while live replicas have different flags for the pool.
	FlagsDiffer bool `json:"flags_differ,omitempty"`
	// Unconfigured is set if no flag names the pool, and it has no stored setting.
	Unconfigured bool `json:"unconfigured,omitempty"`
	// Aliases are the other names that mean this pool.
	Aliases []string `json:"aliases,omitempty"`
	// Flags has what each setting would go back to, if its stored value were removed.
	Flags Settings `json:"flags,omitzero"`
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

// A Model is in use in a pool, has a cap of its own there, or has been refused lately.
type Model struct {
	Name    string `json:"name"`
	Cap     int    `json:"cap,omitempty"`
	Source  string `json:"source,omitempty"`
	Held    int    `json:"held"`
	Waiting int    `json:"waiting"`
	// Limit is what has been learned from the provider's refusals, while that is below the cap.
	Limit int `json:"limit,omitempty"`
	// CoolDownMS is for how long it is granted nothing.
	CoolDownMS int64 `json:"cooldown_ms,omitempty"`
	// QuotaMS is for how long somebody's quota is spent. That holds nobody back.
	QuotaMS int64 `json:"quota_ms,omitempty"`
	// Note puts those three into words.
	Note string `json:"note,omitempty"`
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
