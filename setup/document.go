package setup

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

const blanks = " \t\r\n"

// A document is JSON with comments. An edit changes only the bytes that it is about, and
// makes all nodes stale: find them again from root.
type document struct {
	text string
	root *hujson.Value
	// broken is set if an edit has left text that does not parse, which must never be saved.
	broken error
}

var (
	placeholder = regexp.MustCompile(`\{(env|file):((?:\{env:[^}\n]+\}|[^}\n])+)\}`)
	variable    = regexp.MustCompile(`\{env:([^}\n]+)\}`)
)

func parseDocument(text string) (*document, error) {
	// opencode takes more than the parser does: a BOM, any encoding in comments, a placeholder outside
	// quotes, and a last line that is a comment. So the parser gets a masked copy with the same offsets.
	masked := placeholder.ReplaceAllFunc([]byte(text+"\n"), func(found []byte) []byte { return bytes.Repeat([]byte("1"), len(found)) })
	for i, b := range masked {
		if b >= 0x80 {
			masked[i] = ' '
		}
	}
	root, err := hujson.Parse(masked)
	return &document{text: text, root: &root}, err
}

// source is a node as it is written, or "" for none.
func (d *document) source(node *hujson.Value) string {
	if node == nil {
		return ""
	}
	return d.text[node.StartOffset:node.EndOffset]
}

// str is a node's string, or "" if it is none.
func (d *document) str(node *hujson.Value) string {
	var text string
	_ = json.Unmarshal([]byte(d.source(node)), &text)
	return text
}

// An item is an array's element, or an object's member with its name.
type item struct {
	name  string
	first *hujson.Value // where it begins: at the name, if it has one
	value *hujson.Value
}

// items gives none for anything but an array or an object.
func (d *document) items(node *hujson.Value) (items []item) {
	if node == nil {
		return nil
	}
	switch container := node.Value.(type) {
	case *hujson.Array:
		for i := range container.Elements {
			items = append(items, item{first: &container.Elements[i], value: &container.Elements[i]})
		}
	case *hujson.Object:
		for i := range container.Members {
			member := &container.Members[i]
			items = append(items, item{name: d.str(&member.Name), first: &member.Name, value: &member.Value})
		}
	}
	return items
}

// member is the value that an object has for a name, or nil. Of two, the later counts.
func (d *document) member(object *hujson.Value, name string) *hujson.Value {
	for _, item := range slices.Backward(d.items(object)) {
		if item.name == name {
			return item.value
		}
	}
	return nil
}

func isArray(node *hujson.Value) bool  { return node != nil && node.Value.Kind() == '[' }
func isObject(node *hujson.Value) bool { return node != nil && node.Value.Kind() == '{' }

func quote(text string) string { return string(hujson.String(text)) }

// set gives a member of the root object a value, which is JSON.
func (d *document) set(name, value string) {
	if old := d.member(d.root, name); old != nil {
		d.replace(old, value)
	} else {
		d.add(d.root, quote(name)+": "+value)
	}
}

func (d *document) replace(node *hujson.Value, text string) {
	d.apply(splice{node.StartOffset, node.EndOffset, text})
}

// add puts an item last in a container, laid out like those before it.
func (d *document) add(container *hujson.Value, text string) {
	closer := container.EndOffset - 1
	afterComments := len(strings.TrimRight(d.text[:closer], blanks))
	items := d.items(container)
	if len(items) == 0 {
		indent := d.indentAt(container.StartOffset)
		if indent == "" && !strings.Contains(d.source(container), "\n") {
			d.apply(splice{closer, closer, text})
			return
		}
		d.apply(splice{afterComments, closer, d.newline() + indent + cmp.Or(indent, "  ") + text + d.newline() + indent})
		return
	}
	last := items[len(items)-1]
	end := last.value.EndOffset
	if !bytes.Contains(last.first.BeforeExtra, []byte("\n")) {
		d.apply(splice{end, end, ", " + text})
		return
	}
	text = d.newline() + d.indentAt(last.first.StartOffset) + text
	if d.commaAfter(last) < 0 {
		d.apply(splice{end, end, ","}, splice{afterComments, afterComments, text})
	} else {
		d.apply(splice{afterComments, afterComments, text + ","})
	}
}

// remove takes an item out of its container, with its comma. Comments around it stay.
func (d *document) remove(container, value *hujson.Value) {
	items := d.items(container)
	i := slices.IndexFunc(items, func(item item) bool { return item.value == value })
	var splices []splice
	start, end, kept := items[i].first.StartOffset, value.EndOffset, ""
	comma := d.commaAfter(items[i])
	if comma >= 0 {
		kept, end = strings.TrimLeft(d.text[end:comma], " \t"), comma+1
	} else if i > 0 {
		before := d.commaAfter(items[i-1])
		splices = append(splices, splice{before, before + 1, ""})
	}
	before, after := strings.TrimRight(d.text[:start], " \t"), strings.TrimLeft(d.text[end:], " \t")
	startsLine, endsLine := strings.HasSuffix(before, "\n"), strings.IndexAny(after, "\r\n") == 0
	switch {
	case startsLine && endsLine && kept == "":
		start = len(strings.TrimSuffix(strings.TrimSuffix(before, "\n"), "\r"))
	case comma >= 0 && !endsLine:
		end = len(d.text) - len(after)
	case !startsLine:
		start = len(before)
	}
	d.apply(append(splices, splice{start, end, kept})...)
}

// commaAfter is the offset of the comma that follows an item, or -1.
func (d *document) commaAfter(item item) int {
	if at := item.value.EndOffset + len(item.value.AfterExtra); d.text[at] == ',' {
		return at
	}
	return -1
}

func (d *document) indentAt(offset int) string {
	line := d.text[strings.LastIndexByte(d.text[:offset], '\n')+1:]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

func (d *document) newline() string {
	if strings.Contains(d.text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

type splice struct {
	start, end int
	text       string
}

// apply takes splices in the order of their offsets.
func (d *document) apply(splices ...splice) {
	text := d.text
	for _, s := range slices.Backward(splices) {
		text = text[:s.start] + s.text + text[s.end:]
	}
	if edited, err := parseDocument(text); err != nil {
		d.broken = err
	} else {
		d.text, d.root = edited.text, edited.root
	}
}
