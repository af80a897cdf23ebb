//go:build unix

package cli

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"capsvc/test/harness"
)

// hasOpencode puts a stand-in on the PATH that gives this version.
func (f *fixture) hasOpencode(version string) {
	f.writeProgram("bin/opencode", "#!/bin/sh\necho "+version+"\n")
}

func (f *fixture) urlEntry(base string) []any {
	return []any{"opencode-capsvc@" + base + "/plugin.tgz", map[string]string{"url": f.url, "token": devToken}}
}

func TestDoctorFailsAndNamesTheFix(t *testing.T) {
	inPlugin := func(f *fixture, name string) string { return filepath.Join(f.dir, pluginFolder, name) }
	project := func(options map[string]any) func(*fixture) {
		return func(f *fixture) {
			f.writePlugins("opencode.json", "plugin", []any{filepath.Join(harness.Root(), "plugin"), options})
		}
	}
	variable := func(setting string) func(*fixture) { return func(f *fixture) { f.env = append(f.env, setting) } }
	for says, spoil := range map[string]func(*fixture){
		"there is no such folder. To load it from disk, run capsvc setup": func(f *fixture) { f.must(os.RemoveAll(inPlugin(f, ""))) },
		"its files are missing or changed":                                func(f *fixture) { f.must(os.Remove(inPlugin(f, "src/gate.js"))) },
		"needs a token: set CAPSVC_TOKEN. Then run capsvc setup":          func(f *fixture) { f.must(os.RemoveAll(filepath.Join(f.dir, ".capsvc"))) },
		"refused the token":                                              variable("CAPSVC_TOKEN=wrong"),
		"set count (or CAPSVC_COUNT)":                                    variable("CAPSVC_COUNT=some"),
		"On opencode 1.19: OPENCODE_PURE":                                variable("OPENCODE_PURE=1"),
		"On opencode 2.x: No config loads the plugin":                    variable("OPENCODE_CONFIG_DIR=elsewhere"),
		`"-*" in ~/$OPENCODE_CONFIG_CONTENT turns the plugin off`:        variable(`OPENCODE_CONFIG_CONTENT={"plugins":["-*"]}`),
		"On opencode 1.19: No config loads the plugin, because the list": func(f *fixture) { f.writePlugins(globalConfig+"c", "plugin", "other") },
		`because only 2.x reads "plugins"`: func(f *fixture) {
			f.write(globalConfig, strings.Replace(f.file(globalConfig), `"plugin"`, `"plugins"`, 1))
		},
		"opencode.jsonc is not valid JSON (line 1": func(f *fixture) { f.write("opencode.jsonc", "{,}") },
		"needs the file ~/key":                     func(f *fixture) { f.write("opencode.json", `{"x": "{file:key}"}`) },
		`remove "maxx"`:                            project(map[string]any{"maxx": 1}),
		"no url, so each process has a cap of its own": func(f *fixture) {
			project(nil)(f)
			f.env = append(f.env, "CAPSVC_URL=")
		},
		"HTTP 404, and no package. To load it from disk, run capsvc setup --project": func(f *fixture) {
			f.write(globalConfig, "{}")
			f.writePlugins("opencode.json", "plugin", f.urlEntry(f.mock(http.NotFoundHandler())))
		},
		"no public registry": func(f *fixture) { f.writePlugins(globalConfig, "plugin", "opencode-capsvc") },
	} {
		t.Run(says, func(t *testing.T) {
			f := newUser(t)
			f.setUp()
			spoil(f)
			f.capsvc("doctor").exits(1).prints(says, "would run uncapped here, or be refused")
		})
	}
}

func TestDoctorFailsWhileTheServiceHasNoRedis(t *testing.T) {
	f := newUser(t, "--redis", "redis://127.0.0.1:1")
	f.setUp()
	f.capsvc("doctor").exits(1).prints("The service can grant nothing now")
}

func TestDoctorJudgesTheURLEntryForTheLineThatIsInstalled(t *testing.T) {
	f := newUser(t)
	f.writePlugins("opencode.json", "plugin", f.urlEntry(f.url))
	proxy := "HTTP_PROXY=" + f.mock(http.NotFoundHandler())
	f.hasOpencode("1.19.5")
	f.capsvc("doctor").exits(0).prints("opencode is 1.19.5", "never upgrades that copy")
	f.with(proxy, "doctor").exits(1).prints("the proxy in HTTP_PROXY", "add 127.0.0.1 to NO_PROXY")
	f.with(proxy+" NO_PROXY=127.0.0.1", "doctor").exits(0)
	f.hasOpencode("2.2.5")
	f.with(proxy, "doctor").exits(0)
	f.hasOpencode("1.19.5")
	f.setUp()
	f.with(proxy, "doctor").exits(0).prints("note  ~/opencode.json names") // The global entry caps it.
}

func TestDoctorTakesTheProxyThatOpencodeWould(t *testing.T) {
	f := newUser(t)
	working, broken := f.proxyTo(), f.mock(http.NotFoundHandler())
	f.url = "http://caps.invalid" // Only the proxies see this name.
	f.with("ALL_PROXY="+working+" CAPSVC_TOKEN="+devToken, "setup").exits(0)
	f.with("http_proxy="+working+" HTTP_PROXY="+broken, "doctor").exits(0)
	f.with("http_proxy="+broken+" HTTP_PROXY="+working, "doctor").exits(1).prints("the proxy in http_proxy")
	f.with("HTTP_PROXY="+strings.Replace(working, "http", "socks5", 1), "doctor").exits(1).prints("only an http:// or https:// proxy")
}

func TestDoctorTrustsTheCertificatesThatOpencodeWould(t *testing.T) {
	f := newUser(t)
	f.url = f.tlsGateway(false).URL
	f.setUp()
	f.with("SSL_CERT_FILE=", "doctor").exits(1).prints("set NODE_EXTRA_CA_CERTS")
	f.with("SSL_CERT_FILE= NODE_EXTRA_CA_CERTS=authority.pem", "doctor").exits(0).prints("The desktop app and a background server may lack")
}

func TestDoctorListsEachProvidersPoolAndCap(t *testing.T) {
	f := newUser(t, "--cap", "4", "--pool", "hosted=3", "--per", "hosted=request", "--alias", "hosted-eu=hosted")
	f.writePlugins(globalConfig, "plugin", []any{"opencode-capsvc", map[string]any{"pools": map[string]any{"Mine": "hosted", "ollama": false}}})
	f.setUp()
	f.write("opencode.json", `{"model": "hosted-eu/m", "provider": {"hosted-org": {}, "mine": {}, "off": {}}, "disabled_providers": ["off"],
		"agent": {"a": {"model": "ollama/m"}}}`)
	f.must(os.MkdirAll(filepath.Join(f.dir, ".local/share/opencode"), 0o755))
	f.write(".local/share/opencode/auth.json", `{"hosted": {"key": "made-up"}}`)
	p := f.capsvc("doctor").exits(0).prints(`nobody has configured the pool "hosted-org"`)
	_, table, _ := strings.Cut(regexp.MustCompile(" {2,}").ReplaceAllString(f.file(p.out), "|"), "PROVIDER|POOL|CAP\n")
	f.equal(table, `hosted|hosted|3, per request
hosted-eu|hosted|3, per request
hosted-org|hosted-org|4, per subagent
mine|hosted|3, per request
ollama|none|not capped, by the pools option

opencode is capped here.
`)
}
