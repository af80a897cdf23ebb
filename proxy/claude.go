package proxy

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
)

// claudePatience lets a request of Claude Code's wait for a slot. It needs all of these.
var claudePatience = map[string]string{
	"API_TIMEOUT_MS":                       "3600000", // One try ends after 10 minutes,
	"API_FORCE_IDLE_TIMEOUT":               "0",       // or after 5 with no answer.
	"CLAUDE_ASYNC_AGENT_STALL_TIMEOUT_MS":  "3600000", // A subagent fails after 10.
	"CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS": "0",       // claude -p drops its subagents after 10, and exits 0.
}

const anthropicURL = "ANTHROPIC_BASE_URL"

func (a Address) anthropicVariables() map[string]string {
	variables := maps.Clone(claudePatience)
	variables[anthropicURL] = a.URL
	variables["CLAUDE_CODE_GATEWAY_HINT_HEADERS"] = "1" // names a subagent's type, for its label
	return variables
}

// claudeFlags repeat the variables as --settings, because the env in Claude Code's settings files
// wins over the environment. It takes that flag only once. So beside the user's own, the
// environment must do, and no settings may have a base URL.
func (a Address) claudeFlags(args []string) ([]string, error) {
	own := ownSettings(args)
	if own == "" {
		settings, _ := json.Marshal(map[string]any{"env": a.anthropicVariables()})
		return []string{"--settings", string(settings)}, nil
	}
	home, _ := os.UserHomeDir()
	global := filepath.Join(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(home, ".claude")), "settings.json")
	all := own // It is JSON, or a file's name.
	for _, file := range []string{own, global, ".claude/settings.json", ".claude/settings.local.json"} {
		text, _ := os.ReadFile(file)
		all += string(text)
	}
	if strings.Contains(all, anthropicURL) {
		return nil, errors.New("with your own --settings, Claude Code would go round the proxy: take " + anthropicURL + " out of its settings, and give that URL as --upstream")
	}
	return nil, nil
}

func ownSettings(args []string) (settings string) {
	for i, arg := range args {
		if value, joined := strings.CutPrefix(arg, "--settings="); joined {
			settings = value
		} else if i > 0 && args[i-1] == "--settings" {
			settings = arg
		}
	}
	return settings
}
