package wire

import "encoding/json"

// A Patch changes a pool's stored settings. Models merge by name, and a nil cap
// sends that model back to its flag.
type Patch struct {
	Cap    Change[int]             `json:"cap,omitzero"`
	Models Change[map[string]*int] `json:"models,omitzero"`
	Order  Change[string]          `json:"order,omitzero"`
	Paused Change[bool]            `json:"paused,omitzero"`
}

// A Change is one field of a Patch. The zero Change leaves the setting alone, and
// one that is Given with no Value (JSON null) goes back to the flag.
type Change[T any] struct {
	Given bool
	Value *T
}

// To returns the Change that stores value.
func To[T any](value T) Change[T] { return Change[T]{Given: true, Value: &value} }

// MarshalJSON implements json.Marshaler.
func (c Change[T]) MarshalJSON() ([]byte, error) { return json.Marshal(c.Value) }

// UnmarshalJSON implements json.Unmarshaler.
func (c *Change[T]) UnmarshalJSON(data []byte) error {
	c.Given = true
	return json.Unmarshal(data, &c.Value)
}
