package setup

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tailscale/hujson"
)

const newConfig = "{\n  \"$schema\": \"https://opencode.ai/config.json\"\n}\n"

// The keys that list plugins. Both lines of opencode read the first, and only 2.x the second.
const (
	pluginKey  = "plugin"
	pluginsKey = "plugins"
)

// A config is one of opencode's config files.
type config struct {
	*document
	path   string
	exists bool
	// saved is the text before any edit.
	saved string
}

// readConfig takes a file that is missing or blank for one with no settings.
func readConfig(path string) (*config, error) {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	c, problem := parseConfig(path, string(text))
	if problem != nil {
		return nil, problem
	}
	c.exists = err == nil
	return c, nil
}

func parseConfig(path, text string) (*config, error) {
	if strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff") {
		return nil, fmt.Errorf("%s is UTF-16: save it as UTF-8", path)
	}
	if strings.Trim(text, blanks+"\ufeff") == "" {
		text = newConfig
	}
	d, err := parseDocument(text)
	if err != nil {
		return nil, fmt.Errorf("%s is not valid JSON (%s): correct it", path, syntaxFault(err))
	}
	if !isObject(d.root) {
		return nil, fmt.Errorf("%s must hold an object, in { }", path)
	}
	for _, key := range []string{pluginKey, pluginsKey} {
		if list := d.member(d.root, key); list != nil && !isArray(list) {
			return nil, fmt.Errorf("in %s, %q must be a list, in [ ]", path, key)
		}
	}
	return &config{document: d, path: path, exists: true, saved: text}, nil
}

// syntaxFault leaves out the literal that the parser quotes, which may be a key.
func syntaxFault(err error) string {
	fault := strings.TrimPrefix(err.Error(), "hujson: ")
	if before, _, quotes := strings.Cut(fault, "invalid literal"); quotes {
		return before + "an invalid value"
	}
	return fault
}

// setting is the value of a key at the top of the file, or nil.
func (c *config) setting(key string) *hujson.Value { return c.member(c.root, key) }

func (c *config) edited() bool { return c.text != c.saved || c.broken != nil }

func (c *config) save() error {
	if c.broken != nil {
		return fmt.Errorf("cannot edit %s without breaking it: %s", c.path, syntaxFault(c.broken))
	}
	return writeFile(c.path, c.text, 0o666)
}

// resolve makes a path in this file absolute.
func (c *config) resolve(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(filepath.Dir(c.path), path)
}

// expand fills in {env:NAME} and {file:PATH} as opencode does, and names the files that it cannot read.
func (c *config) expand(text string) (expanded string, missing []string) {
	var out strings.Builder
	for line := range strings.Lines(text) {
		if strings.HasPrefix(strings.TrimSpace(line), "//") {
			out.WriteString(line)
			continue
		}
		out.WriteString(placeholder.ReplaceAllStringFunc(expandVariables(line), func(found string) string {
			path := placeholder.FindStringSubmatch(found)[2]
			if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
				home, _ := os.UserHomeDir()
				path = filepath.Join(home, rest)
			}
			content, err := os.ReadFile(c.resolve(path))
			if err != nil {
				missing = append(missing, c.resolve(path))
			}
			quoted := quote(strings.TrimSpace(string(content)))
			return quoted[1 : len(quoted)-1]
		}))
	}
	return out.String(), missing
}

// expandVariables comes first, since a file's path may have a variable in it.
func expandVariables(text string) string {
	return variable.ReplaceAllStringFunc(text, func(found string) string { return os.Getenv(variable.FindStringSubmatch(found)[1]) })
}

// decode reads a piece of this file as opencode would see it.
func (c *config) decode(source string, into any) error {
	expanded, _ := c.expand(source)
	standard, err := hujson.Standardize([]byte(strings.ToValidUTF8(expanded, "?")))
	if err != nil {
		return errors.New(syntaxFault(err))
	}
	return json.Unmarshal(standard, into)
}

// expanded is a node's string as opencode would see it, or "" if it is none.
func (c *config) expanded(node *hujson.Value) (text string) {
	_ = c.decode(c.source(node), &text)
	return text
}
