package proxy

import (
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	anthropic = "anthropic"
	openAI    = "openai"
	gemini    = "gemini"
	ollama    = "ollama"

	ollamaPort = "11434"
)

// APIs are those whose SDKs take a base URL from the environment.
var APIs = []string{anthropic, openAI, gemini, ollama}

// An Address is what an agent needs to know to use a proxy.
type Address struct {
	// URL is the proxy's.
	URL      string
	Upstream *url.URL
	// API is one of APIs, or empty to go by the upstream's address.
	API string
}

// speaks keeps an SDK, and so its key, from being pointed at an upstream that is plainly another's.
func (a Address) speaks(api string) bool {
	host, path := strings.ToLower(a.Upstream.Hostname()), strings.ToLower(a.Upstream.Path)
	switch {
	case a.API != "":
		return api == a.API
	case host == "api.anthropic.com" || strings.HasSuffix(path, "/anthropic"):
		return api == anthropic
	case a.isOpenAI() || strings.Contains(path, "/openai"):
		return api == openAI
	case host == "generativelanguage.googleapis.com":
		return api == gemini
	}
	return api == anthropic || api == openAI || api == ollama && a.Upstream.Port() == ollamaPort
}

func (a Address) isOpenAI() bool {
	return slices.Contains([]string{"api.openai.com", "chatgpt.com"}, strings.ToLower(a.Upstream.Hostname()))
}

// openAIURL has the version that OpenAI's clients expect in a base URL, unless the upstream's path stands for it.
func (a Address) openAIURL() string {
	if a.Upstream.Path == "" {
		return a.URL + "/v1"
	}
	return a.URL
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
		flags, err = a.claudeFlags(command[1:])
		variables = append(variables, a.variables(anthropic)...)
	case "codex":
		flags, err = a.codexFlags()
	default:
		for _, api := range APIs {
			if a.speaks(api) {
				variables = append(variables, a.variables(api)...)
			}
		}
	}
	return slices.Concat(command[:1], flags, command[1:]), variables, err
}

// variables point one API's SDKs at the proxy. Each is NAME=VALUE.
func (a Address) variables(api string) (list []string) {
	byName := map[string]map[string]string{
		anthropic: a.anthropicVariables(),
		openAI:    {"OPENAI_BASE_URL": a.openAIURL()},
		gemini:    {"GOOGLE_GEMINI_BASE_URL": a.URL},
		ollama:    {"OLLAMA_HOST": a.URL},
	}[api]
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		list = append(list, name+"="+byName[name])
	}
	return list
}
