package proxy

import (
	"cmp"
	"hash/maphash"
	"net/http"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"capsvc/wire"
)

// The headers by which an agent is known.
const (
	claudeSession   = "X-Claude-Code-Session-Id"
	codexThread     = "Thread-Id"
	opencodeSession = "X-Opencode-Session-Id"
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
	read := readContents(body)
	switch {
	case r.Header.Get(claudeSession) != "":
		c = describeClaude(r.Header, read)
	case r.Header.Get(codexThread) != "":
		c = describeCodex(r.Header, read)
	case r.Header.Get(opencodeSession) != "":
		c = describeOpencode(r.Header, read)
	default:
		program, _, _ := strings.Cut(r.UserAgent(), "/")
		c = caller{id: strconv.FormatUint(maphash.Bytes(hashSeed, body), 36), label: cmp.Or(program, "proxy")}
	}
	if inPath := geminiRoute.FindStringSubmatch(r.URL.Path); inPath != nil {
		read.model = inPath[1]
	} else if read.model == "" {
		read.model = modelInForm(r.Header.Get("Content-Type"), body)
	}
	c.label, c.model = fit(c.label), fit(cmp.Or(read.model, c.model))
	return c
}

func describeClaude(header http.Header, read contents) caller {
	session, agent := header.Get(claudeSession), header.Get("X-Claude-Code-Agent-Id")
	if agent == "" {
		return caller{role: mainAgent, id: session, label: "claude: main", prompted: read.offersTools && read.endsInPrompt()}
	}
	kind := cmp.Or(header.Get("X-Claude-Code-Agent-Type"), "subagent")
	return caller{role: subagent, id: session + agent, label: "claude: " + kind + " " + shortID(agent)}
}

func describeCodex(header http.Header, read contents) caller {
	about := gjson.Parse(header.Get("X-Codex-Turn-Metadata"))
	c := caller{role: mainAgent, id: header.Get(codexThread), label: "codex: main", model: about.Get("model").Str}
	switch kind := header.Get("X-Openai-Subagent"); {
	case kind != "":
		c.role, c.label = subagent, "codex: "+cmp.Or(about.Get("agent_name").Str, kind)
	case about.Get("thread_source").Str == "thread_title":
		c.label = "codex: title"
	default:
		c.prompted = about.Get("request_kind").Str == "turn" && read.endsInPrompt()
	}
	return c
}

func describeOpencode(header http.Header, read contents) caller {
	session := header.Get(opencodeSession)
	if header.Get("X-Opencode-Parent-Session-Id") == "" {
		return caller{role: mainAgent, id: session, label: "opencode: main", prompted: read.offersTools && read.endsInPrompt()}
	}
	return caller{role: subagent, id: session, label: "opencode: subagent " + shortID(session)}
}

// shortID is the end of an id, since some begin with the time.
func shortID(id string) string { return id[max(len(id)-8, 0):] }

// longestName is the most bytes of a model's name, or of a label, that are passed on.
const longestName = 128

// fit makes a caller's text one that the service accepts, so that an odd name fails no request.
func fit(text string) string {
	text = wire.Printable(text[:min(len(text), longestName)])
	return strings.ToValidUTF8(text[:min(len(text), longestName)], "")
}
