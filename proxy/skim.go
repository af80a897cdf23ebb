package proxy

import (
	"iter"
	"strings"

	"github.com/tidwall/gjson"
)

// This file spares the JSON parser the parts of a body that the proxy has no use for.

// longString is the most bytes that a name can take in JSON, with each of its own written as \u0000.
const longString = 6 * longestName

// clipStrings gives JSON of the same shape, in which each long string has only its beginning.
// The parser would go through a pasted file once for each level of nesting, and then unescape it.
func clipStrings(text string) string {
	var clipped strings.Builder
	copied := 0
	for at := 0; at < len(text); {
		start := nextQuote(text, at) + 1
		end := nextQuote(text, start)
		if end-start > longString {
			cut := start + longestName
			if isEscaped(text, cut) {
				cut++
			}
			clipped.WriteString(text[copied:cut])
			copied = end
		}
		at = end + 1
	}
	if copied == 0 {
		return text
	}
	clipped.WriteString(text[copied:])
	return clipped.String()
}

// objectsBackward gives the objects in a JSON array from the last, clipped, and reads no more than those.
func objectsBackward(array string) iter.Seq[gjson.Result] {
	return func(yield func(gjson.Result) bool) {
		depth, end := 0, 0
		for i := len(array) - 1; i >= 0; i-- {
			switch c := array[i]; {
			case c == '"':
				i = previousQuote(array, i)
			case c == '}':
				if depth++; depth == 1 {
					end = i + 1
				}
			case c == '{' && depth > 0:
				if depth--; depth == 0 && !yield(gjson.Parse(clipStrings(array[i:end]))) {
					return
				}
			}
		}
	}
}

// nextQuote gives the index of the first quote from there on that is not escaped, or the text's length.
func nextQuote(text string, from int) int {
	for ; from < len(text); from++ {
		i := strings.IndexByte(text[from:], '"')
		if i < 0 {
			break
		}
		if from += i; !isEscaped(text, from) {
			return from
		}
	}
	return len(text)
}

// previousQuote gives the index of the last quote before there that is not escaped, or -1.
func previousQuote(text string, before int) int {
	for {
		if before = strings.LastIndexByte(text[:before], '"'); before < 0 || !isEscaped(text, before) {
			return before
		}
	}
}

// isEscaped says whether an odd number of backslashes comes just before text[i].
func isEscaped(text string, i int) (escaped bool) {
	for ; i > 0 && text[i-1] == '\\'; i-- {
		escaped = !escaped
	}
	return escaped
}
