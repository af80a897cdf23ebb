package redisgate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"capsvc/wire"
)

const (
	maxName  = 128 // bytes in a pool name, an id or a user
	maxText  = 256 // bytes in a model or a label
	maxCount = 1_000_000
	maxPlace = 1<<53 - 1
	// MaxListed is the most tickets that a snapshot lists of one pool's holders or queue.
	MaxListed = 1000
)

// Anonymous is the user of a ticket that names none.
const Anonymous = "anonymous"

// A validator cleans input and keeps its first problem. Nothing that it passes holds a
// control character, which is what lets the script use tabs and newlines as separators.
type validator struct{ problem string }

func (v *validator) fail(format string, args ...any) {
	v.problem = cmp.Or(v.problem, fmt.Sprintf(format, args...))
}

func (v *validator) check(ok bool, problem string) {
	if !ok {
		v.fail("%s", problem)
	}
}

func (v *validator) err() error {
	if v.problem == "" {
		return nil
	}
	return &wire.Error{Code: wire.BadRequest, Message: v.problem}
}

func (v *validator) text(field, text string, limit int) string {
	text = strings.TrimSpace(text)
	switch {
	case len(text) > limit:
		v.fail("%s is %d bytes long; shorten it to %d", field, len(text), limit)
	case !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl):
		v.fail("%s must be UTF-8 text with no control characters", field)
	}
	return text
}

func (v *validator) name(field, name string, limit int) string {
	if name = v.text(field, name, limit); name == "" {
		v.fail("%s is required", field)
	}
	return name
}

func (v *validator) pool(field, name string) string {
	if name = v.name(field, wire.FoldName(name), maxName); strings.Contains(name, "/") {
		v.fail("%s must not contain \"/\": give the provider alone, and the model in its own field", field)
	}
	return name
}

func (v *validator) count(field string, n int) int {
	if n < 1 || n > maxCount {
		v.fail("%s must be a whole number from 1 to %d, not %d", field, maxCount, n)
	}
	return n
}

func (v *validator) oneOf(field, word string, known ...string) string {
	if word = wire.FoldName(word); !slices.Contains(known, word) {
		v.fail("%s must be %s", field, strings.Join(known, " or "))
	}
	return word
}

// CleanUser returns a user's name as the gate would store it, or what is wrong with it.
func CleanUser(name string) (string, error) {
	var v validator
	return v.name("the user", name, maxName), v.err()
}

func (c *Config) cleanTicket(t wire.Ticket) (wire.Ticket, error) {
	var v validator
	t.Pool = c.poolFor(&v, t.Pool)
	t.ID = v.name("id", t.ID, maxName)
	t.User = cmp.Or(v.text("user", t.User, maxName), Anonymous)
	t.Model = v.text("model", wire.FoldName(t.Model), maxText)
	// A label is only ever shown, so an odd folder name is no reason to refuse work.
	t.Label = v.text("label", strings.Map(spaceForControl, t.Label), maxText)
	if t.UserCap != 0 {
		t.UserCap = min(v.count("user_cap", t.UserCap), cmp.Or(c.MaxUserCap, maxCount))
	}
	if t.Priority = v.oneOf("priority", cmp.Or(t.Priority, wire.Normal), wire.High, wire.Normal, wire.Low); t.Priority == wire.Normal {
		t.Priority = "" // as it is stored and listed
	}
	t.Within = v.text("within", t.Within, maxName)
	if t.Proxy != "" {
		t.Proxy = v.oneOf("proxy", t.Proxy, wire.PersonalProxy, wire.TeamProxy)
	}
	v.check(t.Place >= 0 && t.Place <= maxPlace, "place must be copied from an earlier answer, or left out")
	v.check(t.WaitMS >= 0, "wait_ms must not be negative")
	t.WaitMS = min(t.WaitMS, c.Lease.Milliseconds()/2)
	return t, v.err()
}

func spaceForControl(r rune) rune {
	if unicode.IsControl(r) {
		return ' '
	}
	return r
}
