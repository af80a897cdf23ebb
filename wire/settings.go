package wire

import (
	"encoding/json"
	"reflect"
)

// The orders in which a pool serves its waiters.
const (
	FIFO = "fifo"
	Fair = "fair"
)

// What a slot is held for.
const (
	PerSubagent = "subagent" // all of a subagent's work
	PerRequest  = "request"  // one request to a model
)

// Settings are some or all of a pool's settings: what the flags give, or a change to
// what is stored. CONTRIBUTING.md says how to add one.
type Settings struct {
	Cap     Setting[int]       `json:"cap,omitzero"`
	Models  Setting[ModelCaps] `json:"models,omitzero"`
	Order   Setting[string]    `json:"order,omitzero"`
	Per     Setting[string]    `json:"per,omitzero"`
	UserCap Setting[int]       `json:"user_cap,omitzero"`
	Rate    Setting[Rate]      `json:"rate,omitzero"`
	Adapt   Setting[bool]      `json:"adapt,omitzero"`
	Paused  Setting[bool]      `json:"paused,omitzero"`
}

// ModelCaps are caps by model. In a change they merge with those that are stored, and a
// nil cap sends that model back to its flag.
type ModelCaps = map[string]*int

// Or returns s, with each setting that it does not give taken from defaults.
func (s Settings) Or(defaults Settings) Settings {
	for field, value := range reflect.ValueOf(&s).Elem().Fields() {
		if value.IsZero() {
			value.Set(reflect.ValueOf(defaults).FieldByIndex(field.Index))
		}
	}
	return s
}

// A Setting is one field of Settings. The zero Setting says nothing. One that is Given
// with no Value (JSON null) goes back to the flag.
type Setting[T any] struct {
	Given bool
	Value *T
}

// To returns the Setting that gives value.
func To[T any](value T) Setting[T] { return Setting[T]{Given: true, Value: &value} }

// Map returns the Setting with its value, if it has one, passed through change.
func (s Setting[T]) Map(change func(T) T) Setting[T] {
	if s.Value == nil {
		return s
	}
	return To(change(*s.Value))
}

// MarshalJSON implements json.Marshaler.
func (s Setting[T]) MarshalJSON() ([]byte, error) { return json.Marshal(s.Value) }

// UnmarshalJSON implements json.Unmarshaler.
func (s *Setting[T]) UnmarshalJSON(data []byte) error {
	s.Given = true
	return json.Unmarshal(data, &s.Value)
}
