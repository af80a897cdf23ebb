//go:build unix

package setup_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"capsvc/setup"
)

const (
	address = "https://caps.example"
	guard   = `"requires": "{file:./capsvc-plugin/installed-by-capsvc-setup}"`
	entry   = `["./capsvc-plugin", { "url": "https://caps.example", ` + guard + ` }]`

	globalJSON  = ".config/opencode/opencode.json"
	globalJSONC = globalJSON + "c"
	folder      = ".config/opencode/capsvc-plugin"
	tokens      = ".capsvc/opencode-tokens.json"
)

// A home is a user's, with a project in "shop" that the test is in.
type home struct {
	*testing.T
	dir string
}

func newHome(t *testing.T) home {
	h := home{t, t.TempDir()}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "CAPSVC_") || strings.HasPrefix(name, "OPENCODE_") || strings.HasPrefix(name, "XDG_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", h.dir)
	h.write("shop/README", "")
	t.Chdir(h.path("shop"))
	return h
}

func (h home) path(name string) string { return filepath.Join(h.dir, name) }

func (h home) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h home) write(name, text string) {
	h.must(os.MkdirAll(filepath.Dir(h.path(name)), 0o755))
	h.must(os.WriteFile(h.path(name), []byte(text), 0o644))
}

func (h home) read(name string) string {
	text, _ := os.ReadFile(h.path(name))
	return string(text)
}

func (h home) has(name, want string) {
	h.Helper()
	if diff := cmp.Diff(want, h.read(name)); diff != "" {
		h.Errorf("%s (-want +got):\n%s", name, diff)
	}
}

func (h home) mode(name string) fs.FileMode {
	info, err := os.Lstat(h.path(name))
	h.must(err)
	return info.Mode()
}

// snapshot has each file's content and time.
func (h home) snapshot() map[string]string {
	files := map[string]string{}
	h.must(fs.WalkDir(os.DirFS(h.dir), ".", func(name string, file fs.DirEntry, err error) error {
		if info, _ := file.Info(); !file.IsDir() {
			files[name] = info.ModTime().String() + h.read(name)
		}
		return err
	}))
	return files
}

// install gives what setup said. It also checks that a second run changes nothing.
func (h home) install(r setup.Request) string {
	h.Helper()
	r.Offline = true
	outcome, err := setup.Install(h.Context(), r)
	h.must(err)
	before := h.snapshot()
	again, err := setup.Install(h.Context(), setup.Request{Project: r.Project, Offline: true})
	h.must(err)
	if diff := cmp.Diff(before, h.snapshot()); diff != "" || len(again.Changes) > 0 {
		h.Errorf("a second run said %q, and changed:\n%s", again.Changes, diff)
	}
	return strings.Join(append(outcome.Changes, outcome.Notes...), "\n")
}

func (h home) remove(project bool) {
	h.Helper()
	_, err := setup.Remove(project)
	h.must(err)
}

func (h home) contains(text, part string) {
	h.Helper()
	if !strings.Contains(text, part) {
		h.Errorf("%q is not in:\n%s", part, text)
	}
}

func TestSetupAddsOnlyItsEntryAndRemoveRestoresEveryByte(t *testing.T) {
	for name, c := range map[string]struct{ before, after string }{
		"an empty object": {`{}`, `{"plugin": [ENTRY]}`},
		"one line":        {`{"model": "a/b"}`, `{"model": "a/b", "plugin": [ENTRY]}`},
		"tabs and no list": {
			"{\n\t\"model\": \"a/b\" // mine\n}\n",
			"{\n\t\"model\": \"a/b\", // mine\n\t\"plugin\": [\n\t\tENTRY\n\t]\n}\n"},
		"a list on one line": {
			"{\n  \"plugin\": [\"a\", [\"b\", {\"x\": 1}]]\n}",
			"{\n  \"plugin\": [\"a\", [\"b\", {\"x\": 1}], ENTRY]\n}"},
		"a BOM, CRLF, trailing commas and a last comment": {
			"\ufeff{\r\n    \"plugin\": [\r\n        \"a\", // first\r\n        // \"b\",\r\n    ],\r\n} // end",
			"\ufeff{\r\n    \"plugin\": [\r\n        \"a\", // first\r\n        // \"b\",\r\n        ENTRY,\r\n    ],\r\n} // end"},
		"a list of comments": {
			"{\n  \"plugin\": [\n    // \"off\"\n  ]\n}",
			"{\n  \"plugin\": [\n    // \"off\"\n    ENTRY\n  ]\n}"},
		"Latin-1, and a placeholder outside quotes": {
			"/* caf\xe9 */ {\"n\": {env:N}, \"plugin\": [\"é\"]}",
			"/* caf\xe9 */ {\"n\": {env:N}, \"plugin\": [\"é\", ENTRY]}"},
		"a key given twice":        {`{"plugin": ["a"], "plugin": ["b"]}`, `{"plugin": ["a"], "plugin": ["b", ENTRY]}`},
		"other plugins, for 2.x":   {`{"plugins": [{"package": "a"}]}`, `{"plugins": [{"package": "a"}], "plugin": [ENTRY]}`},
		"somebody else's tarball":  {`{"plugin": ["https://x.example/plugin.tgz"]}`, `{"plugin": ["https://x.example/plugin.tgz", ENTRY]}`},
		"a name that starts alike": {`{"plugin": ["opencode-capsvc-extras"]}`, `{"plugin": ["opencode-capsvc-extras", ENTRY]}`},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHome(t)
			h.write(globalJSONC, c.before)
			h.install(setup.Request{URL: " HTTPS://Caps.example:443/\r", Token: "secret"})
			h.has(globalJSONC, strings.ReplaceAll(c.after, "ENTRY", entry))
			h.remove(false)
			h.has(globalJSONC, c.before)
			if files := h.snapshot(); len(files) != 2 {
				t.Errorf("more is left than the config and the README: %q", files)
			}
		})
	}
}

func TestEarlierEntriesBecomeOneThatKeepsTheirOptions(t *testing.T) {
	const url = `"url": "https://caps.example"`
	for name, c := range map[string]struct{ before, after string }{
		"the released entry, with comments": {
			"{\"plugin\": [\n  [\"opencode-capsvc@https://caps.example/plugin.tgz\", {\n    " + url + ", // ours\n    \"token\": \"{env:CAPSVC_TOKEN}\",\n    \"max\": 3 // few\n  }],\n  \"z\"\n]}",
			"{\"plugin\": [\n  [\"./capsvc-plugin\", {\n    " + url + ", // ours\n    \"token\": \"{env:CAPSVC_TOKEN}\",\n    \"max\": 3, // few\n    " + guard + "\n  }],\n  \"z\"\n]}"},
		"no options": {`{"plugin": ["opencode-capsvc", "z"]}`, `{"plugin": [` + entry + `, "z"]}`},
		"2.x's spelling": {
			`{"plugins": [{"package": "/gone/capsvc/plugin", "options": {"max": 3}}], "x": 1}`,
			`{"x": 1, "plugin": [["./capsvc-plugin", {"max": 3, ` + url + `, ` + guard + `}]]}`},
		"two entries": {
			`{"plugin": [["opencode-capsvc@1", {"max": 1}], "z", ["https://caps.example/plugin.tgz", {` + url + `, "max": 2}]]}`,
			`{"plugin": ["z", ["./capsvc-plugin", {` + url + `, "max": 2, ` + guard + `}]]}`},
		"a url from a variable, and a token written out": {
			`{"plugin": [["opencode-capsvc", {"token": "old", "url": "{env:TEAM}"}]]}`,
			`{"plugin": [["./capsvc-plugin", {` + url + `, ` + guard + `}]]}`},
		"opencode-subagent-cap": {
			"{\"plugin\": [\n  // the cap\n  \"opencode-subagent-cap@0.1.1\",\n  \"z\"\n]}",
			"{\"plugin\": [\n  // the cap\n  \"z\",\n  " + entry + "\n]}"},
		"opencode-subagent-cap with a max": {
			`{"plugin": [["opencode-subagent-cap", {"max": 3}]]}`,
			`{"plugin": [["./capsvc-plugin", { "max": 3, ` + url + `, ` + guard + ` }]]}`},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHome(t)
			t.Setenv("TEAM", address)
			h.write(globalJSON, c.before)
			said := h.install(setup.Request{URL: address})
			h.has(globalJSON, c.after)
			if strings.Contains(c.before, "subagent-cap") {
				h.contains(said, "Removed opencode-subagent-cap")
			}
		})
	}
}

func TestTheEntryGoesWhereBothLinesReadItAndHidesNoOtherList(t *testing.T) {
	t.Run("json has the list, and jsonc none", func(t *testing.T) {
		h := newHome(t)
		h.write(globalJSON, `{"plugin": ["a"]}`)
		h.write(globalJSONC, `{}`)
		h.install(setup.Request{URL: address})
		h.has(globalJSON, `{"plugin": ["a", `+entry+`]}`)
		h.has(globalJSONC, `{}`)
	})
	t.Run("jsonc's list hides the one with the earlier entry", func(t *testing.T) {
		h := newHome(t)
		h.write(globalJSON, `{"plugin": [["opencode-capsvc", { "url": "`+address+`" }], "a"]}`)
		h.write(globalJSONC, `{"plugin": ["b"]}`)
		h.install(setup.Request{})
		h.has(globalJSON, `{"plugin": ["a"]}`)
		h.has(globalJSONC, `{"plugin": ["b", `+entry+`]}`)
	})
	t.Run("only the legacy file has a list", func(t *testing.T) {
		h := newHome(t)
		h.write(".config/opencode/config.json", `{"plugin": ["a"]}`)
		h.write(globalJSON, `{}`)
		h.install(setup.Request{URL: address})
		h.has(globalJSON, `{"plugin": ["a", `+entry+`]}`)
	})
	for variable, file := range map[string]string{"XDG_CONFIG_HOME": "other/opencode/opencode.json", "OPENCODE_CONFIG_DIR": "other/opencode.json", "OPENCODE_CONFIG": globalJSON} {
		t.Run(variable, func(t *testing.T) {
			h := newHome(t)
			t.Setenv(variable, h.path("other"))
			h.install(setup.Request{URL: address})
			h.has(file, "{\n  \"$schema\": \"https://opencode.ai/config.json\",\n  \"plugin\": [\n    "+entry+"\n  ]\n}\n")
			h.contains(h.read(filepath.Join(filepath.Dir(file), "capsvc-plugin/package.json")), "opencode-capsvc")
		})
	}
}

func TestALinkedConfigStaysALinkAndKeepsItsPermissions(t *testing.T) {
	h := newHome(t)
	h.write("dotfiles/opencode.json", "{}")
	h.must(os.Chmod(h.path("dotfiles/opencode.json"), 0o640))
	h.must(os.MkdirAll(h.path(".config/opencode"), 0o755))
	h.must(os.Symlink("../../dotfiles/opencode.json", h.path(globalJSON)))
	h.install(setup.Request{URL: address})
	h.has("dotfiles/opencode.json", `{"plugin": [`+entry+`]}`)
	if link, file := h.mode(globalJSON), h.mode("dotfiles/opencode.json"); link.Type() != fs.ModeSymlink || file != 0o640 {
		t.Errorf("the link is %v, and the file %v", link, file)
	}
}

func TestSetupPrintsTheEntryForAConfigThatItCannotWrite(t *testing.T) {
	h := newHome(t)
	h.must(os.MkdirAll(h.path(".config/opencode"), 0o755))
	h.must(os.Symlink(h.path("unmounted/opencode.json"), h.path(globalJSON)))
	_, err := setup.Install(t.Context(), setup.Request{URL: address, Offline: true})
	h.contains(fmt.Sprint(err), entry)
	h.contains(h.read(folder+"/package.json"), "opencode-capsvc")
}

func TestSetupWritesThroughNoLinkInThePluginsFolder(t *testing.T) {
	h := newHome(t)
	h.install(setup.Request{URL: address})
	h.must(os.Remove(h.path(folder + "/index.js")))
	h.must(os.Symlink(h.path("shop/README"), h.path(folder+"/index.js")))
	_, err := setup.Install(t.Context(), setup.Request{Offline: true})
	h.contains(fmt.Sprint(err), "index.js is a link")
	h.has("shop/README", "")
}

func TestWhatSetupCannotUseIsNamedAndLeftAsItIs(t *testing.T) {
	for cause, files := range map[string]map[string]string{
		"line 2, column 13":       {globalJSON: "{\n  \"apiKey\": sk-secret\n}"},
		"opencode.jsonc is not":   {globalJSON: "{}", globalJSONC: `{"plugin": [`},
		"UTF-16":                  {globalJSON: "\xff\xfe{\x00}\x00"},
		"must hold an object":     {globalJSON: "[]"},
		`"plugin" must be a list`: {globalJSON: `{"plugin": "a"}`},
		"is a directory":          {globalJSON + "/x": ""},
		`remove "maxx"`:           {globalJSON: `{"plugin": [["opencode-capsvc", {"maxx": 1}]]}`},
		"options as an object":    {globalJSON: `{"plugin": [["opencode-capsvc", 3]]}`},
		"move that away":          {folder + "/mine.js": "mine"},
		"is damaged":              {tokens: "secret"},
	} {
		t.Run(cause, func(t *testing.T) {
			h := newHome(t)
			for name, text := range files {
				h.write(name, text)
			}
			before := h.snapshot()
			_, err := setup.Install(t.Context(), setup.Request{URL: address, Token: "secret", Offline: true})
			if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "secret") {
				t.Errorf("the error is %v", err)
			}
			if diff := cmp.Diff(before, h.snapshot()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestTheTokenGoesOnlyIntoAPrivateFileInTheHome(t *testing.T) {
	h := newHome(t)
	h.write(tokens, `{"https://other.example": "another"}`)
	h.write("shop/opencode.json", `{"plugin": [["opencode-capsvc", {"url": "`+address+`", "token": "s3cret"}]]}`)
	said := h.install(setup.Request{Project: true})
	for name, text := range h.snapshot() {
		if strings.Contains(text+said, "s3cret") != (name == tokens) {
			t.Errorf("%s:\n%s", name, text)
		}
	}
	if mode := h.mode(tokens); mode != 0o600 {
		t.Errorf("the tokens have mode %v", mode)
	}
	h.remove(true)
	h.has(tokens, "{\n  \"https://other.example\": \"another\"\n}\n")
}

func TestAProjectGetsItsOwnCopyAndTheGlobalAddress(t *testing.T) {
	h := newHome(t)
	git := func(args ...string) {
		h.must(exec.Command("git", append([]string{"-C", h.path("shop")}, args...)...).Run())
	}
	git("init")
	h.write("shop/.opencode/opencode.jsonc", "{}")
	h.write("shop/.gitignore", ".capsvc*\n")
	h.write("shop/src/main.go", "")
	t.Chdir(h.path("shop/src"))
	h.install(setup.Request{URL: address, Token: "secret"})
	h.contains(h.install(setup.Request{Project: true}), "git add --force")
	h.has("shop/.opencode/opencode.jsonc", `{"plugin": [`+strings.ReplaceAll(entry, "./capsvc-plugin", "../.capsvc-plugin")+`]}`)
	git("add", "--force", ".capsvc-plugin")
	if said := h.install(setup.Request{Project: true}); strings.Contains(said, "git add") {
		t.Errorf("the plugin is in git, but setup says:\n%s", said)
	}
	h.remove(true)
	h.contains(h.read(tokens), "secret") // The global entry still needs it.
}

func TestSetupReplacesAnOlderOrDamagedPlugin(t *testing.T) {
	h := newHome(t)
	h.install(setup.Request{URL: address})
	gate := h.read(folder + "/src/gate.js")
	h.write(folder+"/package.json", `{"name": "opencode-capsvc", "version": "0.0.9"}`)
	h.write(folder+"/src/gate.js", "old")
	h.write(folder+"/src/gone.js", "old")
	h.contains(h.install(setup.Request{}), "Replaced plugin 0.0.9")
	h.has(folder+"/src/gate.js", gate)
	h.has(folder+"/src/gone.js", "")
}
