package setup

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// A scope is the config files that one run of setup may edit: the user's global ones, or a project's.
type scope struct {
	place
	// configs are in the order in which opencode merges them. Not all exist.
	configs []*config
	folder  folder
}

func (p place) scope(project bool) (*scope, error) {
	s := &scope{place: p, folder: folder(filepath.Join(p.globalDir(), "capsvc-plugin"))}
	paths := configsIn(p.globalDir())
	if project {
		// Not in .opencode: where there is such a folder, 1.19 installs packages in it from the network.
		root := p.projectRoot()
		paths, s.folder = projectConfigs(root), folder(filepath.Join(root, ".capsvc-plugin"))
	} else if p.globalDir() == p.usualDir() {
		paths = p.usualConfigs()
	}
	for _, path := range paths {
		c, err := readConfig(path)
		if err != nil {
			return nil, fmt.Errorf("%w. Nothing was changed", err)
		}
		s.configs = append(s.configs, c)
	}
	return s, nil
}

func projectConfigs(root string) []string { return configsIn(root, filepath.Join(root, ".opencode")) }

// projectRoot is the repository's nearest folder that has a config, or else its top. Outside a repository it is the place's own.
func (p place) projectRoot() string {
	dirs := p.upwards(true)
	top := dirs[len(dirs)-1]
	if !isRepository(top) {
		return p.dir
	}
	for _, dir := range dirs {
		if slices.ContainsFunc(projectConfigs(dir), exists) {
			return dir
		}
	}
	return top
}

func (s *scope) entries(match func(entry) bool) (entries []entry) {
	for _, c := range s.configs {
		for _, e := range c.entries(pluginKey, pluginsKey) {
			if match(e) {
				entries = append(entries, e)
			}
		}
	}
	return entries
}

// target is the file for the entry. In 1.19 one global file's list of plugins hides an earlier
// file's, so it is the last that has a list, or else the last that exists.
func (s *scope) target() *config {
	readByBoth := slices.DeleteFunc(slices.Clone(s.configs), isLegacy)
	for _, suits := range []func(*config) bool{hasList, func(c *config) bool { return c.exists }} {
		for _, c := range slices.Backward(readByBoth) {
			if suits(c) {
				return c
			}
		}
	}
	return readByBoth[0]
}

func isLegacy(c *config) bool { return filepath.Base(c.path) == legacyName }
func hasList(c *config) bool  { return c.setting(pluginKey) != nil }

// spec is the folder's path as a file's entry must spell it.
func (s *scope) spec(c *config) string {
	path, _ := filepath.Rel(filepath.Dir(c.path), string(s.folder)) // Both are absolute, and on one volume.
	if path = filepath.ToSlash(path); strings.HasPrefix(path, "../") {
		return path
	}
	return "./" + path
}

// drop removes an entry, and its list too if that leaves nothing in it.
func drop(e entry) {
	c := e.config
	c.remove(c.setting(e.key), e.node)
	if strings.Trim(c.source(c.setting(e.key)), "[]"+blanks) == "" {
		c.remove(c.root, c.setting(e.key))
	}
}

// dropAll removes the entries that match, and says so.
func (s *scope) dropAll(match func(entry) bool) (changes []string) {
	// Each removal makes the other entries stale, so they are found again.
	for range s.entries(match) {
		e := s.entries(match)[0]
		changes = append(changes, fmt.Sprintf("Removed %s from %s.", e, s.short(e.config.path)))
		drop(e)
	}
	return changes
}

// save writes the files that were edited, the first one first.
func (s *scope) save(first *config) error {
	for _, c := range append([]*config{first}, s.configs...) {
		if c.edited() {
			if err := c.save(); err != nil {
				return err
			}
			c.saved = c.text
		}
	}
	return nil
}
