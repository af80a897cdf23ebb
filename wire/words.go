package wire

import (
	"net"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"unicode"
)

// Printable writes as escapes the characters that a terminal would obey or hide:
// controls, line breaks and marks that change the direction of text.
func Printable(s string) string {
	var out strings.Builder
	for _, r := range s {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// FoldName spells the name of a pool or a model as capsvc keeps it.
func FoldName(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// IsLoopback says whether a Host header names this machine in a way that no web page can control.
func IsLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	return strings.EqualFold(name, "localhost") || net.ParseIP(name).IsLoopback()
}

// FieldNames lists the fields of one of this package's structs, as JSON names them.
func FieldNames(of reflect.Type) (names []string) {
	for _, field := range reflect.VisibleFields(of) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			names = append(names, name)
		}
	}
	return names
}
