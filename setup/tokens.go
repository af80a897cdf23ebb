package setup

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// tokensPath is the file of tokens by service address, which plugin/src/options.js reads. It is not in
// opencode's config folder, which people publish with their dotfiles. Nor does it follow XDG variables,
// which a desktop app does not get.
func (p place) tokensPath() string { return filepath.Join(p.home, ".capsvc", "opencode-tokens.json") }

func (p place) savedTokens() (map[string]string, error) {
	text, err := os.ReadFile(p.tokensPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var tokens map[string]string
	if len(text) > 0 && json.Unmarshal(text, &tokens) != nil {
		return nil, fmt.Errorf("%s is damaged: delete it, and run capsvc setup with CAPSVC_TOKEN set", p.tokensPath())
	}
	if tokens == nil {
		tokens = map[string]string{}
	}
	return tokens, nil
}

// SavedToken is the token that setup saved for the service at this address, or "".
func SavedToken(address string) string {
	p, err := here()
	if err != nil {
		return ""
	}
	tokens, _ := p.savedTokens() // With none, the service's refusal says what to set.
	return tokens[baseURL(address)]
}

// tokensExposed says whether other users may read the saved tokens. On Windows the home folder's access list decides that.
func (p place) tokensExposed() bool {
	info, err := os.Stat(p.tokensPath())
	return err == nil && info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows"
}

// saveToken keeps the token for an address, or with "" forgets it. It says whether that changed anything.
func (p place) saveToken(address, token string) (changed bool, err error) {
	tokens, err := p.savedTokens()
	if err != nil || tokens[address] == token && !p.tokensExposed() {
		return false, err
	}
	if tokens[address] = token; token == "" {
		delete(tokens, address)
	}
	if len(tokens) == 0 {
		return true, os.Remove(p.tokensPath())
	}
	if p.tokensExposed() {
		if err := os.Chmod(p.tokensPath(), 0o600); err != nil {
			return false, err
		}
	}
	text, err := json.MarshalIndent(tokens, "", "  ")
	if err != nil {
		return false, err
	}
	return true, writeFile(p.tokensPath(), string(text)+"\n", 0o600)
}
