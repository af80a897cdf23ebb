package wire

// Usage is what the pools were used for between two times, which are Unix milliseconds.
type Usage struct {
	FromMS int64 `json:"from_ms"`
	ToMS   int64 `json:"to_ms"`
	// StepMS is how long each Step of a series is.
	StepMS int64 `json:"step_ms"`
	// Pools has those that were used, by name.
	Pools []PoolUsage `json:"pools"`
}

// PoolUsage is one pool's part of Usage. A wait counts when it ends in a grant.
type PoolUsage struct {
	Name      string `json:"name"`
	Grants    int64  `json:"grants"`
	Throttled int64  `json:"throttled"`
	HeldMS    int64  `json:"held_ms"`
	WaitP50MS int64  `json:"wait_p50_ms"`
	WaitP95MS int64  `json:"wait_p95_ms"`
	// Users starts with the one who held slots for longest.
	Users []UserUsage `json:"users"`
	// Series leaves out the steps in which the pool was idle.
	Series []Step `json:"series"`
}

// UserUsage is one user's part of PoolUsage.
type UserUsage struct {
	User     string `json:"user"`
	Grants   int64  `json:"grants"`
	HeldMS   int64  `json:"held_ms"`
	WaitedMS int64  `json:"waited_ms"`
}

// A Step is the part of PoolUsage that starts at AtMS.
type Step struct {
	AtMS        int64 `json:"at_ms"`
	Grants      int64 `json:"grants"`
	Throttled   int64 `json:"throttled"`
	HeldMS      int64 `json:"held_ms"`
	PeakHeld    int   `json:"peak_held"`
	PeakWaiting int   `json:"peak_waiting"`
	// Cap is the highest that the pool had, and Limit the lowest that was learned for any of its models.
	Cap       int   `json:"cap"`
	Limit     int   `json:"limit,omitempty"`
	WaitP95MS int64 `json:"wait_p95_ms"`
}
