package proxy

import (
	"net/http"
	"regexp"
)

var (
	// freePost matches the whole of a path as it was sent, so that no model's route can be
	// dressed up as one of these.
	freePost = regexp.MustCompile(`^(/api|/anthropic|/openai)*(/v\d\w*)?/(` +
		`messages/count_tokens|` + // Anthropic
		`responses/input_tokens|responses/[\w-]+/cancel|files|` + // OpenAI
		`models/[\w.-]+:countTokens|` + // Gemini
		`show|` + // Ollama
		`tokenize|detokenize` + // vLLM and llama.cpp
		`)/?$`)
	// geminiRoute has the model, which that protocol leaves out of the body.
	geminiRoute = regexp.MustCompile(`/models/([^/]+):\w+$`)
	ollamaRoute = regexp.MustCompile(`^/api/\w+$`)
)

// isModelRequest says whether a request needs a slot. Whatever may carry a prompt does, unless
// it is known to be free. So there is no list of model routes to fall behind.
func isModelRequest(r *http.Request) bool {
	switch {
	case r.Header.Get("X-Http-Method-Override") != "":
		return true
	case r.Method == http.MethodPost:
		return !freePost.MatchString(r.URL.EscapedPath())
	}
	return r.ContentLength != 0
}
