package proxy

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"capsvc/wire"
)

// The headers that an agent shares with its subagents.
const (
	claudeSession = "X-Claude-Code-Session-Id"
	codexSession  = "Session-Id"
)

type role int

const (
	unknownAgent role = iota
	mainAgent
	subagent
)

// A caller is what a request shows of the agent that sent it.
type caller struct {
	role role
	// id is the same for all of one agent's requests. An unknown agent's is a hash of the body,
	// which is the same only for a retry.
	id           string
	label, model string
	// prompted is set for a main agent's first request after a person's prompt.
	prompted bool
}

var hashSeed = maphash.MakeSeed()

func describe(r *http.Request, body []byte) caller {
	var c caller
	switch {
	case r.Header.Get(claudeSession) != "":
		c = describeClaude(r.Header, body)
	case r.Header.Get(codexSession) != "" && r.Header.Get("Thread-Id") != "":
		c = describeCodex(r.Header, body)
	default:
		program, _, _ := strings.Cut(r.UserAgent(), "/")
		c = caller{id: strconv.FormatUint(maphash.Bytes(hashSeed, body), 36), label: cmp.Or(program, "proxy")}
	}
	if inPath := geminiRoute.FindStringSubmatch(r.URL.Path); inPath != nil {
		c.model = inPath[1]
	}
	c.label, c.model = fit(c.label), fit(cmp.Or(field(body, "model").Str, c.model))
	return c
}

func describeClaude(header http.Header, body []byte) caller {
	session, agent := header.Get(claudeSession), header.Get("X-Claude-Code-Agent-Id")
	if agent != "" {
		kind := cmp.Or(header.Get("X-Claude-Code-Agent-Type"), "subagent")
		return caller{role: subagent, id: session + agent, label: "claude: " + kind + " " + agent[:min(len(agent), 8)]}
	}
	// Titles and other side requests offer no tools.
	prompted := endsInPrompt(field(body, "messages").Array()) && field(body, "tools.0.name").Exists()
	return caller{role: mainAgent, id: session, label: "claude: main", prompted: prompted}
}

// endsInPrompt tells a person's words from the other things that Claude Code sends as the
// user's: tools' results, and reminders, such as that a subagent has ended.
func endsInPrompt(messages []gjson.Result) bool {
	for _, message := range slices.Backward(messages) {
		if author := message.Get("role").Str; author != "system" {
			content := message.Get("content")
			return author == "user" && !content.Get(`#(type=="tool_result")`).Exists() &&
				slices.ContainsFunc(content.Array(), func(block gjson.Result) bool {
					return !strings.HasPrefix(cmp.Or(block.Str, block.Get("text").Str), "<system-reminder>")
				})
		}
	}
	return false
}

func describeCodex(header http.Header, body []byte) caller {
	about := gjson.Parse(header.Get("X-Codex-Turn-Metadata"))
	c := caller{role: mainAgent, id: header.Get("Thread-Id"), label: "codex: main", model: about.Get("model").Str}
	if kind := header.Get("X-Openai-Subagent"); kind != "" {
		c.role, c.label = subagent, "codex: "+cmp.Or(about.Get("agent_name").Str, kind)
	} else if input := field(body, "input").Array(); len(input) > 0 {
		c.prompted = about.Get("request_kind").Str == "turn" && input[len(input)-1].Get("role").Str == "user"
	}
	return c
}

// field reads from a body only as far as it must. A compressed body or a form has no fields.
func field(body []byte, path string) gjson.Result {
	if !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		return gjson.Result{}
	}
	return gjson.GetBytes(body, path)
}

// fit makes a caller's text one that the service accepts, so that an odd name fails no request.
func fit(text string) string {
	const most = 128
	text = wire.Printable(text[:min(len(text), most)])
	return strings.ToValidUTF8(text[:min(len(text), most)], "")
}
