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
	if a.speaks(Anthropic) {
		text.WriteString("\nFor Claude Code and Anthropic's SDKs:\n")
		for _, variable := range assignments(a.anthropicVariables()) {
			fmt.Fprintf(&text, "  export %s\n", variable)
		}
		ggCoder(Anthropic, a.URL)
	}
	if a.speaks(OpenAI) {
		fmt.Fprintf(&text, "\nFor OpenAI's SDKs:\n  export OPENAI_BASE_URL=%s\n", a.openAIURL())
		fmt.Fprintf(&text, "For Codex, at the top of ~/.codex/config.toml, or as your own provider's base_url:\n  openai_base_url = %q\n", a.openAIURL())
		ggCoder(OpenAI, a.openAIURL())
	}
	return text.String()
}
