package proxy

import (
	"bytes"
	"cmp"
	"io"
	"mime"
	"mime/multipart"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"
)

// contents are what the proxy reads in a body. One that is not JSON has none.
type contents struct {
	model string
	// conversation is the JSON of the messages, if they are a list.
	conversation string
	// offersTools is not set for a title, or another side request.
	offersTools bool
}

// readContents only skims a body: it can be megabytes, and the request waits meanwhile.
// Of two fields with one name the last counts, as at the upstream.
func readContents(body []byte) contents {
	// Windows puts a byte-order mark first, and servers in Python accept it.
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	text := strings.TrimSpace(unsafe.String(unsafe.SliceData(body), len(body))) // Nothing writes to a body.
	if !strings.HasPrefix(text, "{") {
		return contents{}
	}
	// The parser unescapes a string at the top level, such as a script's whole prompt. A conversation's
	// strings lie deeper, where it passes over them faster than they could be clipped.
	if !strings.Contains(text, `"role"`) {
		text = clipStrings(text)
	}
	var read contents
	for name, value := range gjson.Parse(text).ForEach {
		switch name.Str {
		case "model":
			read.model = strings.Clone(value.Str)
		case "messages", "input":
			if value.IsArray() {
				read.conversation = value.Raw
			}
		case "tools":
			read.offersTools = value.Get("0").Exists()
		}
	}
	return read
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

// endsInPrompt says whether the conversation's last words are a person's. Agents also send other
// things as the user's: tools' results, and reminders, such as that a subagent has ended.
func (c contents) endsInPrompt() bool {
	for message := range objectsBackward(c.conversation) {
		if author := message.Get("role").Str; author != "system" {
			return author == "user" && isPrompt(message.Get("content"))
		}
	}
	return false
}

// isPrompt takes the content of a user's message, which is a string or a list of blocks.
func isPrompt(content gjson.Result) (prompt bool) {
	for _, block := range content.ForEach {
		if block.Get("type").Str == "tool_result" {
			return false
		}
		prompt = prompt || !strings.HasPrefix(cmp.Or(block.Str, block.Get("text").Str), "<system-reminder>")
	}
	return prompt
}
