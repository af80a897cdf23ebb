package proxy

import (
	"encoding/json"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The APIs whose SDKs take a base URL from the environment.
const (
	Anthropic = "anthropic"
	OpenAI    = "openai"
)

// An Address is what an agent needs to know to use a proxy.
type Address struct {
	// URL is the proxy's.
	URL      string
	Upstream *url.URL
	// API is Anthropic or OpenAI, or empty if the upstream may speak both.
	API string
}

// speaks keeps one vendor's SDK, and so its key, from being pointed at the other vendor.
func (a Address) speaks(api string) bool {
	known := a.API
	if known == "" {
		known = map[string]string{"api.anthropic.com": Anthropic, "api.openai.com": OpenAI, "chatgpt.com": OpenAI}[strings.ToLower(a.Upstream.Host)]
	}
	return known == "" || known == api
}

// openAIURL has the version that OpenAI's clients expect in a base URL, unless the upstream's path stands for it.
func (a Address) openAIURL() string {
	if a.Upstream.Path == "" {
		return a.URL + "/v1"
	}
	return a.URL
}

// claudePatience lets a request of Claude Code's wait for a slot. It needs all of these.
var claudePatience = map[string]string{
	"API_TIMEOUT_MS":                       "3600000", // One try ends after 10 minutes,
	"API_FORCE_IDLE_TIMEOUT":               "0",       // or after 5 with no answer.
	"CLAUDE_ASYNC_AGENT_STALL_TIMEOUT_MS":  "3600000", // A subagent fails after 10.
	"CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS": "0",       // claude -p drops its subagents after 10, and exits 0.
}

func (a Address) anthropicVariables() map[string]string {
	variables := maps.Clone(claudePatience)
	variables["ANTHROPIC_BASE_URL"] = a.URL
	variables["CLAUDE_CODE_GATEWAY_HINT_HEADERS"] = "1" // names a subagent's type, for its label
	return variables
}

// Point returns a command as it must be run to use the proxy, and the variables to add.
func (a Address) Point(command []string) (pointed, variables []string, err error) {
	// A company's HTTP_PROXY cannot reach this machine's loopback.
	own, _ := url.Parse(a.URL)
	direct := strings.Trim(os.Getenv("NO_PROXY")+","+os.Getenv("no_proxy"), ",")
	if !slices.Contains(strings.Split(direct, ","), "*") {
		direct = strings.TrimPrefix(direct+","+own.Hostname(), ",")
		variables = []string{"NO_PROXY=" + direct, "no_proxy=" + direct}
	}
	var flags []string
	switch name := filepath.Base(command[0]); strings.ToLower(strings.TrimSuffix(name, filepath.Ext(name))) {
	case "claude":
		// The env in its settings files wins over the environment, and this flag over those.
		settings, _ := json.Marshal(map[string]any{"env": a.anthropicVariables()})
		flags, variables = []string{"--settings", string(settings)}, append(variables, assignments(a.anthropicVariables())...)
	case "codex":
		flags, err = a.codexFlags()
	default:
		variables = append(variables, a.sdkVariables()...)
	}
	return slices.Concat(command[:1], flags, command[1:]), variables, err
}

func (a Address) sdkVariables() (variables []string) {
	if a.speaks(Anthropic) {
		variables = assignments(a.anthropicVariables())
	}
	if a.speaks(OpenAI) {
		variables = append(variables, "OPENAI_BASE_URL="+a.openAIURL())
	}
	return variables
}

func assignments(variables map[string]string) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		list = append(list, name+"="+variables[name])
	}
	return list
}
