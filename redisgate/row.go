package redisgate

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// A row reads one of the script's rows of tab-separated fields, from left to right.
// It keeps its first fault, so a caller reads all the fields and then asks end.
type row struct {
	whole, rest string
	exhausted   bool
	fault       string
}

func newRow(text string) *row { return &row{whole: text, rest: text} }

func (r *row) fail(fault string) {
	if r.fault == "" {
		r.fault = fault
	}
}

func (r *row) text() string {
	if r.exhausted {
		r.fail("too few fields")
	}
	field, rest, more := strings.Cut(r.rest, "\t")
	r.rest, r.exhausted = rest, !more
	return field
}

func (r *row) int64() int64 { return r.number(r.text()) }
func (r *row) int() int     { return int(r.int64()) }

// int64Or reads a number that may be blank.
func (r *row) int64Or(blank int64) int64 {
	if text := r.text(); text != "" {
		return r.number(text)
	}
	return blank
}

func (r *row) number(text string) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		r.fail("a field that is no number")
	}
	return n
}

func (r *row) json(into any) {
	if err := json.Unmarshal([]byte(r.text()), into); err != nil {
		r.fail(err.Error())
	}
}

func (r *row) flag() bool { return r.oneOf("0", "1") == "1" }

func (r *row) oneOf(known ...string) string {
	text := r.text()
	for _, word := range known {
		if text == word {
			return word
		}
	}
	r.fail("the unknown word " + strconv.Quote(text))
	return ""
}

// end reports a row that was not just what its reader took it for.
func (r *row) end() error {
	if !r.exhausted {
		r.fail("too many fields")
	}
	if r.fault != "" {
		return fmt.Errorf("%w: %s in %q", errUnexpectedReply, r.fault, r.whole)
	}
	return nil
}
