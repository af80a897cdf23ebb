package setup

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/tailscale/hujson"
)

func FuzzEditingAListChangesOneElementAndKeepsItsComments(f *testing.F) {
	for _, seed := range []string{
		`[1]`, `[1,]`, `[ 1 , 2 ]`, "[\n1 // a\n, 2 /* b */ , 3\n]", "[ // a\r\n 1, 2, // b\r\n 3, ]", "[\n  // a\n  1\n]", "[1, // a\n2]", "[/**/]",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		read := func(text string) (list []any, comments int) {
			tree, err := hujson.Parse([]byte(text))
			if err != nil {
				return nil, 0
			}
			tree.Standardize()
			_ = json.Unmarshal(tree.Pack(), &list)
			return list, strings.Count(text, "/") - strings.Count(tree.String(), "/")
		}
		list, comments := read(text)
		if list == nil || placeholder.MatchString(text) || strings.ContainsAny(text, "{") || strings.Count(text, "[") > 1 {
			t.Skip()
		}
		check := func(want []any, edit func(*document)) {
			d, _ := parseDocument(text)
			edit(d)
			if got, kept := read(d.text); d.broken != nil || kept != comments || !reflect.DeepEqual(got, want) {
				t.Errorf("%q became %q (%v), want the elements %v", text, d.text, d.broken, want)
			}
		}
		check(append(list[:len(list):len(list)], "new"), func(d *document) { d.add(d.root, `"new"`) })
		for i := range list {
			check(append(list[:i:i], list[i+1:]...), func(d *document) { d.remove(d.root, d.items(d.root)[i].value) })
		}
	})
}
