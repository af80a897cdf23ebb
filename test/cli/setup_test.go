//go:build unix

package cli

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	globalConfig = ".config/opencode/opencode.json"
	pluginFolder = ".config/opencode/capsvc-plugin"
	devToken     = "token-of-dev-1-for-tests"
)

// newUser is a fixture whose folder is also the user's home, with no opencode on the PATH. The service knows devToken.
func newUser(t *testing.T, args ...string) *fixture {
	f := fixtureAt(t, "")
	f.write("tokens", devToken+" dev-1 admin\n")
	f.serve(append([]string{"--tokens-file", filepath.Join(f.dir, "tokens")}, args...)...)
	f.env = []string{"HOME=" + f.dir, "PATH=" + filepath.Join(f.dir, "bin")}
	for _, dir := range []string{"bin", ".config/opencode"} {
		f.must(os.MkdirAll(filepath.Join(f.dir, dir), 0o755))
	}
	return f
}

// with starts capsvc with more variables.
func (f *fixture) with(variables string, args ...string) *process {
	p := f.command(args...)
	p.Env = append(p.Env, strings.Fields(variables)...)
	return p.start()
}

func (f *fixture) setUp(args ...string) *process {
	f.Helper()
	return f.with("CAPSVC_TOKEN="+devToken, append([]string{"setup"}, args...)...).exits(0)
}

// writePlugins writes a config with these entries.
func (f *fixture) writePlugins(name, key string, entries ...any) {
	text, err := json.Marshal(map[string]any{key: entries})
	f.must(err)
	f.write(name, string(text))
}

// proxyTo is a forward proxy that takes every call to the service, whatever its host.
func (f *fixture) proxyTo() string {
	target, err := url.Parse(f.url)
	f.must(err)
	return f.mock(httputil.NewSingleHostReverseProxy(target))
}

func (f *fixture) mock(handler http.Handler) string {
	server := httptest.NewServer(handler)
	f.Cleanup(server.Close)
	return server.URL
}

func TestSetupSaysWhatItChangedAndThenNeedsNoVariables(t *testing.T) {
	f := newUser(t)
	f.setUp().prints("accepts the token as dev-1", "Saved the token in ~/.capsvc/", "Put plugin", "Added the plugin to ~/"+globalConfig)
	f.with("CAPSVC_URL=", "setup").exits(0).prints("as dev-1", "Nothing needed changing")
	f.with("CAPSVC_URL=", "doctor").exits(0).prints("as dev-1", "opencode is capped here")
	f.with("CAPSVC_URL="+f.url+"/", "status").exits(0)
	f.with("CAPSVC_URL="+f.proxyTo(), "status").exits(1).says("needs a token")
	f.service.Kill()
	f.capsvc("setup", "--remove").exits(0).prints("Removed ./capsvc-plugin", "Deleted ~/"+pluginFolder, "Deleted the saved token")
	f.capsvc("setup", "--remove").exits(0).prints("nothing to remove")
	f.capsvc("doctor").exits(1).prints("No config loads the plugin: run capsvc setup")
}

func TestSetupKeepsAWorkingConfigWhenTheCheckFails(t *testing.T) {
	f := newUser(t)
	f.setUp()
	config, tokens := f.file(globalConfig), f.file(".capsvc/opencode-tokens.json")
	gone := httptest.NewServer(nil)
	gone.Close()
	for variables, cause := range map[string]string{
		"CAPSVC_TOKEN=wrong":                           "refused the token",
		"CAPSVC_URL=" + gone.URL:                       "cannot reach",
		"CAPSVC_URL=" + f.mock(http.NotFoundHandler()): "expected capsvc",
		"CAPSVC_URL=" + f.proxyTo():                    "needs a token", // A saved token goes only to its own address.
		"CAPSVC_URL=localhost:7420":                    "starts with http://",
		"CAPSVC_URL=http://me:secret@localhost":        "has no password",
	} {
		f.with(variables, "setup").exits(1).says(cause, "Nothing was changed")
	}
	f.equal(f.file(globalConfig), config)
	f.equal(f.file(".capsvc/opencode-tokens.json"), tokens)
}

func TestSetupCanRunWhileTheServiceIsDown(t *testing.T) {
	f := newUser(t)
	f.service.Kill()
	f.setUp("--offline")
	f.capsvc("doctor").exits(1).prints("cannot reach")
	f.serveAgain("--tokens-file", filepath.Join(f.dir, "tokens"))
	f.capsvc("doctor").exits(0)
}
