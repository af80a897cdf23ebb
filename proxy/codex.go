package proxy

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// codexFlags point at the proxy each of the user's own providers that is at the upstream, and
// the built-in one if none is, or if the upstream is OpenAI's own.
func (a Address) codexFlags() (flags []string, err error) {
	folder := os.Getenv("CODEX_HOME")
	if folder == "" {
		home, _ := os.UserHomeDir()
		folder = filepath.Join(home, ".codex")
	}
	var config struct {
		Chosen    string `toml:"model_provider"`
		Providers map[string]struct {
			BaseURL string `toml:"base_url"`
		} `toml:"model_providers"`
	}
	// There may be no such file, and Codex itself reports one that is broken.
	text, _ := os.ReadFile(filepath.Join(folder, "config.toml"))
	_ = toml.Unmarshal(text, &config)
	for name, provider := range config.Providers {
		base, err := ParseUpstream(provider.BaseURL)
		if err != nil || !strings.EqualFold(base.Host, a.Upstream.Host) {
			continue
		}
		if rest, under := strings.CutPrefix(base.Path+"/", a.Upstream.Path+"/"); under {
			flags = append(flags, "-c", "model_providers."+name+".base_url="+strconv.Quote(strings.TrimSuffix(a.URL+"/"+rest, "/")))
		}
	}
	if _, own := config.Providers[config.Chosen]; own && flags == nil {
		return nil, fmt.Errorf("the provider %q that Codex is set to use would not be counted: give its base_url as --upstream", config.Chosen)
	}
	if flags == nil || a.isOpenAI() {
		flags = append(flags, "-c", "openai_base_url="+strconv.Quote(a.openAIURL()))
	}
	return flags, nil
}
