package proxy

import (
	"fmt"
	"strings"
)

// Instructions say what to set in each agent, for a proxy that starts none itself.
func (a Address) Instructions(team bool) string {
	var text strings.Builder
	key := "YOUR_KEY"
	if team {
		key = "YOUR_CAPSVC_TOKEN"
		text.WriteString("\nEach caller's API key is their own capsvc token. From another machine, put this one's name in the address.\n")
	}
	ggCoder := func(provider, url string) {
		fmt.Fprintf(&text, "For GG Coder, in ~/.gg/auth.json, under your provider's name:\n"+
			`  {%q: {"accessToken": %q, "refreshToken": "", "expiresAt": 4102444800000, "baseUrl": %q}}`+"\n", provider, key, url)
	}
	export := func(api, readers string) {
		fmt.Fprintf(&text, "\nFor %s:\n  export %s\n", readers, strings.Join(a.variables(api), "\n  export "))
	}
	if a.speaks(anthropic) {
		export(anthropic, "Claude Code and Anthropic's SDKs")
		ggCoder(anthropic, a.URL)
	}
	if a.speaks(openAI) {
		export(openAI, "OpenAI's SDKs")
		fmt.Fprintf(&text, "For Codex, at the top of ~/.codex/config.toml, or as your own provider's base_url:\n  openai_base_url = %q\n", a.openAIURL())
		ggCoder(openAI, a.openAIURL())
	}
	if a.speaks(gemini) {
		export(gemini, "Google's Gen AI SDKs")
	}
	if a.speaks(ollama) {
		export(ollama, "Ollama's command line and Python library")
	}
	return text.String()
}
