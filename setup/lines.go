package setup

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// A line is one of the two generations of opencode. They find and merge their configs differently.
type line string

const (
	line1 line = "1.19"
	line2 line = "2.x"
)

// legacyName is a global config file that only 1.19 reads.
const legacyName = "config.json"

// inlineConfig is the variable that holds a config's text.
const inlineConfig = "OPENCODE_CONFIG_CONTENT"

// A place is where opencode would be started.
type place struct{ home, dir string }

func here() (p place, err error) {
	if p.home, err = os.UserHomeDir(); err != nil {
		return p, err
	}
	p.dir, err = os.Getwd()
	return p, err
}

// short is a path as the user would type it.
func (p place) short(path string) string {
	if rest, inHome := strings.CutPrefix(path, p.home+string(filepath.Separator)); inHome {
		return filepath.Join("~", rest)
	}
	return path
}

// usualDir is the folder of the global config. It is the same on macOS and Windows.
func (p place) usualDir() string {
	return filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(p.home, ".config")), "opencode")
}

// globalDir is the one that both lines read: 2.x reads OPENCODE_CONFIG_DIR in place of the usual one, and 1.19 as well as it.
func (p place) globalDir() string {
	return cmp.Or(p.pathIn("OPENCODE_CONFIG_DIR"), p.usualDir())
}

// pathIn is the absolute path in a variable, or "".
func (p place) pathIn(variable string) string {
	path := os.Getenv(variable)
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(p.dir, path)
}

// upwards lists the folders from the place's own up to the root, or only up to that of its git repository.
func (p place) upwards(onlyRepository bool) (dirs []string) {
	for dir := p.dir; ; dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
		if dir == filepath.Dir(dir) || onlyRepository && isRepository(dir) {
			return dirs
		}
	}
}

func isRepository(dir string) bool { return exists(filepath.Join(dir, ".git")) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func configsIn(dirs ...string) (paths []string) {
	for _, dir := range dirs {
		paths = append(paths, filepath.Join(dir, "opencode.json"), filepath.Join(dir, "opencode.jsonc"))
	}
	return paths
}

// usualConfigs are the global files of 1.19. Only the last that has a list of plugins counts there.
func (p place) usualConfigs() []string {
	return append([]string{filepath.Join(p.usualDir(), legacyName)}, configsIn(p.usualDir())...)
}

// configPaths lists what a line reads, in the order in which it merges them. Not all exist.
func (p place) configPaths(l line) []string {
	var dirs, dotDirs []string
	if !isOn("OPENCODE_DISABLE_PROJECT_CONFIG") && (l == line1 || !isOn("OPENCODE_CONFIG_PROJECT_DISABLE")) {
		dirs = p.upwards(l == line1)
	}
	for _, dir := range dirs {
		dotDirs = append(dotDirs, filepath.Join(dir, ".opencode"))
	}
	slices.Reverse(dirs)
	global := configsIn(p.globalDir())
	if l == line2 {
		slices.Reverse(dotDirs)
	} else {
		global = p.usualConfigs()
		dotDirs = append(dotDirs, filepath.Join(p.home, ".opencode"))
		if p.globalDir() != p.usualDir() {
			dotDirs = append(dotDirs, p.globalDir())
		}
	}
	all := slices.Concat(global, []string{p.pathIn("OPENCODE_CONFIG")}, configsIn(dirs...), configsIn(dotDirs...), []string{inlineConfig}, configsIn(managedDir()))
	var paths []string
	for _, path := range all {
		if path != "" && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// managedDir is where an administrator puts a config for all of a machine's users.
func managedDir() string {
	switch runtime.GOOS {
	case "darwin":
		return "/Library/Application Support/opencode"
	case "windows":
		return filepath.Join(cmp.Or(os.Getenv("ProgramData"), `C:\ProgramData`), "opencode")
	}
	return "/etc/opencode"
}

func isOn(variable string) bool {
	value := strings.ToLower(os.Getenv(variable))
	return value == "1" || value == "true"
}

// readConfigs reads those of a line that exist.
func (p place) readConfigs(l line) (configs []*config, unreadable []error) {
	for _, path := range p.configPaths(l) {
		c, err := p.read(path)
		if err != nil {
			unreadable = append(unreadable, err)
		} else if c.exists {
			configs = append(configs, c)
		}
	}
	return configs, unreadable
}

func (p place) read(path string) (*config, error) {
	if path == inlineConfig {
		return parseConfig(filepath.Join(p.dir, "$"+inlineConfig), os.Getenv(inlineConfig))
	}
	return readConfig(path)
}

// entriesLoaded lists the plugins that a line would try to load, in order.
func (p place) entriesLoaded(l line, configs []*config) (entries []entry) {
	for _, c := range configs {
		if l == line2 {
			entries = append(entries, c.entries(pluginKey, pluginsKey)...)
			continue
		}
		if slices.Contains(p.usualConfigs(), c.path) && c.setting(pluginKey) != nil {
			entries = nil
		}
		entries = append(entries, c.entries(pluginKey)...)
	}
	return entries
}
