package setup

import (
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tailscale/hujson"
)

const (
	packageName = "opencode-capsvc"
	// predecessor is the plugin that capsvc replaces.
	predecessor = "opencode-subagent-cap"
)

// An entry is an item in a config's list of plugins.
type entry struct {
	config *config
	key    string
	spec   string
	// These are stale after an edit of the config. The options may be nil.
	node, specNode, options *hujson.Value
}

// entries reads each form: "spec", ["spec", {…}] and {"package": "spec", "options": {…}}.
func (c *config) entries(keys ...string) (entries []entry) {
	for _, key := range keys {
		for _, item := range c.items(c.setting(key)) {
			e := entry{config: c, key: key, node: item.value, specNode: item.value}
			if parts := c.items(e.node); isObject(e.node) {
				e.specNode, e.options = c.member(e.node, "package"), c.member(e.node, "options")
			} else if len(parts) > 1 {
				e.specNode, e.options = parts[0].value, parts[1].value
			} else if len(parts) == 1 {
				e.specNode = parts[0].value
			}
			e.spec = c.expanded(e.specNode)
			entries = append(entries, e)
		}
	}
	return entries
}

// path is the file or folder that the entry names, or "" if it names a package.
func (e entry) path() string {
	if address, err := url.Parse(e.spec); err == nil && strings.HasPrefix(e.spec, "file://") {
		if drive := strings.TrimPrefix(address.Path, "/"); filepath.VolumeName(drive) != "" {
			return filepath.Clean(drive)
		}
		return filepath.Clean(address.Path)
	}
	if strings.HasPrefix(e.spec, ".") || filepath.IsAbs(e.spec) {
		return e.config.resolve(e.spec)
	}
	return ""
}

func (e entry) isOnDisk() bool { return e.path() != "" }

var (
	capsvcPath = regexp.MustCompile(`capsvc[-/]plugin$|/opencode-capsvc(-[\d.]+\.tgz)?$`)
	// A service's own tarball, with no "opencode-capsvc@" in front.
	bareURL = regexp.MustCompile(`^https?://.*/plugin(-[0-9a-f]{12})?\.tgz$`)
)

func (e entry) isCapsvc() bool {
	if name := packageAt(e.path()).Name; name != "" {
		return name == packageName
	}
	// What is not on disk can be known only by its looks.
	return e.names(packageName) || capsvcPath.MatchString(filepath.ToSlash(e.path())) ||
		bareURL.MatchString(e.spec) && e.config.member(e.options, "url") != nil
}

func (e entry) isPredecessor() bool {
	return e.names(predecessor) || packageAt(e.path()).Name == predecessor
}

func (e entry) names(name string) bool { return e.spec == name || strings.HasPrefix(e.spec, name+"@") }

// String hides a URL's password.
func (e entry) String() string { return password.ReplaceAllString(e.spec, "://") }

var password = regexp.MustCompile(`://[^/]*@`)

type manifest struct{ Name, Version string }

// packageAt reads the manifest of a package's folder, or of the folder of its index.js. It is empty if there is none.
func packageAt(path string) (m manifest) {
	if path == "" {
		return m
	}
	if filepath.Base(path) == "index.js" {
		path = filepath.Dir(path)
	}
	text, _ := os.ReadFile(filepath.Join(path, "package.json"))
	_ = json.Unmarshal(text, &m)
	return m
}
