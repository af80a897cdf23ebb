package proxy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
)

// A problem is an answer of the proxy's own. Its message names the fix, and quotes nothing
// from the request.
type problem struct {
	status  int
	message string
}

// statusStop is for a request that must not be retried.
const statusStop = http.StatusBadRequest

func problemf(status int, format string, args ...any) error {
	return &problem{status, "capsvc: " + fmt.Sprintf(format, args...)}
}

func (p *problem) Error() string { return p.message }

// errorTypes are the names that Anthropic's and OpenAI's clients know.
var errorTypes = map[int]string{
	http.StatusUnauthorized:          "authentication_error",
	http.StatusForbidden:             "permission_error",
	http.StatusRequestEntityTooLarge: "request_too_large",
	http.StatusBadGateway:            "api_error",
	http.StatusServiceUnavailable:    "api_error",
	http.StatusGatewayTimeout:        "api_error",
}

func (p *problem) write(w http.ResponseWriter, r *http.Request) {
	errorType, known := errorTypes[p.status]
	if !known {
		errorType = "invalid_request_error"
	}
	var detail any = map[string]string{"type": errorType, "message": p.message}
	if ollamaRoute.MatchString(r.URL.Path) {
		detail = p.message
	}
	status := p.status
	if status == statusStop && r.Header.Get(claudeSession) != "" {
		// Claude Code takes a 400 for a feature or a model that is missing, and comes straight
		// back with an older one. Only a 429 that forbids a retry stops it.
		status = http.StatusTooManyRequests
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Should-Retry", strconv.FormatBool(status >= 500))
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "2")
	}
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]any{"type": "error", "error": detail})
}

func (p *Proxy) evicted() error {
	return problemf(statusStop, "this request was evicted from pool %s; ask the pool's admin why before you send it again", p.Ticket.Pool)
}
