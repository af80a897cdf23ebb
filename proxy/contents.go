package proxy

import (
	"bytes"
	"io"
	"iter"
	"mime"
	"mime/multipart"
	"slices"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"
)

// contents are what the proxy reads in a body. One that is not JSON has none.
type contents struct {
	model string
	// endsInPrompt is set if the conversation's last words are a person's.
	endsInPrompt bool
	// offersTools is not set for a title, or another side request.
	offersTools bool
}

// readContents goes through a body once, and copies none of it: a conversation can be megabytes,
// and its request waits meanwhile. Of two fields with one name the last counts, as at the upstream.
func readContents(body []byte) contents {
	body = bytes.TrimPrefix(body, []byte("\ufeff"))                             // Windows puts this first, and Python's servers accept it.
	text := strings.TrimSpace(unsafe.String(unsafe.SliceData(body), len(body))) // Nothing writes to a body.
	if !strings.HasPrefix(text, "{") {
		return contents{}
	}
	var model, conversation, tools gjson.Result
	for name, value := range gjson.Parse(text).ForEach {
		switch name.Str {
		case "model":
			model = value
		case "messages", "input":
			conversation = value
		case "tools":
			tools = value
		}
	}
	return contents{model: strings.Clone(model.Str), endsInPrompt: endsInPrompt(conversation), offersTools: tools.Get("0").Exists()}
}

// modelInForm reads the model of a multipart form, in which sound and pictures are sent.
// It gives "" for any other body.
func modelInForm(contentType string, body []byte) (model string) {
	_, parameters, _ := mime.ParseMediaType(contentType)
	form := multipart.NewReader(bytes.NewReader(body), parameters["boundary"])
	for part, err := form.NextPart(); err == nil; part, err = form.NextPart() {
		if part.FormName() == "model" {
			value, _ := io.ReadAll(io.LimitReader(part, longestName))
			model = string(value)
		}
	}
	return model
}

// endsInPrompt tells a person's words from the other things that agents send as the user's:
// tools' results, and reminders, such as that a subagent has ended.
func endsInPrompt(conversation gjson.Result) bool {
	for message := range objectsBackward(conversation.Raw) {
		if author := message.Get("role").Str; author != "system" {
			content := message.Get("content")
			return author == "user" && !content.Get(`#(type=="tool_result")`).Exists() &&
				slices.ContainsFunc(content.Array(), func(block gjson.Result) bool {
					return !strings.HasPrefix(block.Str+block.Get("text").Str, "<system-reminder>")
				})
		}
	}
	return false
}

// objectsBackward gives the objects in a JSON array from the last, and reads no more than those.
func objectsBackward(array string) iter.Seq[gjson.Result] {
	return func(yield func(gjson.Result) bool) {
		depth, end, inString := 0, 0, false
		for i := len(array) - 1; i >= 0; i-- {
			switch c := array[i]; {
			case c == '"':
				if backslashes := i - len(strings.TrimRight(array[:i], `\`)); backslashes%2 == 0 {
					inString = !inString
				}
			case inString:
			case c == '}':
				if depth++; depth == 1 {
					end = i + 1
				}
			case c == '{' && depth > 0:
				if depth--; depth == 0 && !yield(gjson.Parse(array[i:end])) {
					return
				}
			}
		}
	}
}
