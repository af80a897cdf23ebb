package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"capsvc/plugin"
	"capsvc/wire"
)

// Examine finds out what would become of an opencode that is started here, in this environment. It changes nothing.
func Examine(ctx context.Context) (Report, error) {
	p, err := here()
	if err != nil {
		return Report{}, err
	}
	lines, greeting := installedLines(ctx)
	r := Report{lines: lines, byLine: make([]findings, len(lines))}
	var all sync.WaitGroup
	for i, l := range lines {
		all.Go(func() {
			x := examination{place: p, line: l, findings: &r.byLine[i]}
			x.list = append(x.list, greeting)
			x.run(ctx)
		})
	}
	all.Wait()
	return r, nil
}

var versionNumber = regexp.MustCompile(`\d+\.\d+\.\d+`)

// installedLines gives those on the PATH. With none, as beside the desktop app, it may be either.
func installedLines(ctx context.Context) (lines []line, found finding) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	var versions []string
	for _, name := range []string{"opencode", "opencode2"} {
		output, _ := exec.CommandContext(ctx, name, "--version").Output()
		if version := versionNumber.FindString(string(output)); version != "" {
			versions, lines = append(versions, version), append(lines, lineOf(version))
		}
	}
	if len(lines) == 0 {
		return []line{line1, line2}, finding{notable, "No opencode on the PATH gave its version, so this checks for both 1.19 and 2.x."}
	}
	return slices.Compact(lines), finding{fine, "opencode is " + strings.Join(slices.Compact(versions), " and ") + "."}
}

func lineOf(version string) line {
	if strings.HasPrefix(version, "1.") {
		return line1
	}
	return line2
}

// An examination follows one line of opencode through its start-up.
type examination struct {
	place
	*findings
	line line
}

func (x examination) run(ctx context.Context) {
	configs, unreadable := x.readConfigs(x.line)
	for _, err := range unreadable {
		x.say(failed, "%v.", err)
	}
	if x.line == line1 {
		x.checkStarts(configs)
	}
	own := x.ownEntries(configs)
	if len(own) == 0 && len(unreadable) == 0 {
		x.say(failed, "No config loads the plugin%s: run capsvc setup.", x.whyIgnored(configs))
	}
	var loaded []entry
	for _, e := range own {
		err := x.checkLoads(ctx, e)
		if err == nil {
			loaded = append(loaded, e)
			continue
		}
		verdict := failed
		if !e.isOnDisk() && slices.ContainsFunc(own, entry.isOnDisk) {
			verdict = notable // opencode skips the package, and the other entry caps it.
		}
		x.say(verdict, "%s names %s, which opencode cannot load: %v. To load it from disk, run %s.", x.short(e.config.path), e, err, x.setupFor(e))
	}
	if len(loaded) > 0 {
		x.checkAccepted(ctx, loaded, configs)
	}
}

// checkStarts finds what stops 1.19 from starting, or from loading any plugin.
func (x examination) checkStarts(configs []*config) {
	if isOn("OPENCODE_PURE") {
		x.say(failed, "OPENCODE_PURE turns all plugins off: unset it.")
	}
	for _, c := range configs {
		_, missing := c.expand(c.text)
		for _, path := range missing {
			fix := "make it, or remove the placeholder"
			if filepath.Base(path) == receiptName {
				fix = "run " + x.setupFor(entry{config: c})
			}
			x.say(failed, "opencode will not start, because %s needs the file %s: %s.", x.short(c.path), x.short(path), fix)
		}
	}
}

// ownEntries lists capsvc's, without those that a later entry cancels.
func (x examination) ownEntries(configs []*config) (own []entry) {
	for _, e := range x.entriesLoaded(x.line, configs) {
		switch {
		case e.isPredecessor():
			x.say(notable, "%s", predecessorNote(x.short(e.config.path)))
		case e.isCapsvc():
			// 1.19 keeps only the last entry for a package's name.
			own = append(slices.DeleteFunc(own, func(earlier entry) bool { return x.line == line1 && earlier.names(packageName) && e.names(packageName) }), e)
		case x.line == line2 && len(own) > 0 && (e.spec == "-*" || e.spec == "-"+packageName+".*"):
			x.say(failed, "%q in %s turns the plugin off: remove it.", e.spec, x.short(e.config.path))
		}
	}
	return own
}

// whyIgnored explains an entry that is there, but that 1.19 does not see.
func (x examination) whyIgnored(configs []*config) string {
	for _, c := range configs {
		for _, e := range c.entries(pluginKey, pluginsKey) {
			if e.isCapsvc() && e.key == pluginsKey {
				return fmt.Sprintf(", because only 2.x reads %q in %s", pluginsKey, x.short(c.path))
			} else if e.isCapsvc() {
				return fmt.Sprintf(", because the list in %s is hidden by that of another file in its folder", x.short(c.path))
			}
		}
	}
	return ""
}

// setupFor is the command that would rewrite an entry.
func (x examination) setupFor(e entry) string {
	switch {
	case slices.Contains(append(x.usualConfigs(), configsIn(x.globalDir())...), e.config.path):
		return "capsvc setup"
	case slices.Contains(projectConfigs(x.projectRoot()), e.config.path):
		return "capsvc setup --project"
	}
	return "capsvc setup, and remove that entry"
}

func (x examination) checkLoads(ctx context.Context, e entry) error {
	if e.isOnDisk() {
		return x.checkFolder(e)
	}
	source := strings.TrimPrefix(e.spec, packageName+"@")
	tarball, isFile := strings.CutPrefix(source, "file:")
	address, err := url.Parse(source)
	switch {
	case isFile && !exists(e.config.resolve(tarball)):
		return errors.New("there is no such file")
	case isFile:
		x.say(fine, "%s loads %s.", x.short(e.config.path), e)
	case err != nil || address.Scheme != "http" && address.Scheme != "https":
		return errors.New("capsvc is in no public registry")
	default:
		if err := fetchPackage(ctx, x.line, address); err != nil {
			return err
		}
		x.say(notable, "%s fetches the plugin from the service. opencode never upgrades that copy, and skips it in silence if the first fetch fails: %s loads it from disk.", x.short(e.config.path), x.setupFor(e))
	}
	return nil
}

func (x examination) checkFolder(e entry) error {
	f := folder(e.path())
	version := packageAt(e.path()).Version
	switch {
	case !exists(e.path()):
		return errors.New("there is no such folder")
	case x.line == line2 && !exists(f.file("package.json")):
		return errors.New("2.x loads only a package's folder")
	case version == "" || exists(f.file(receiptName)) && !f.isIntact():
		return errors.New("its files are missing or changed")
	}
	x.say(fine, "%s loads plugin %s from %s.", x.short(e.config.path), version, e)
	if exists(f.file(receiptName)) && !f.isCurrent() {
		x.say(notable, "That is not the plugin of this capsvc %s: %s replaces it.", plugin.Version(), x.setupFor(e))
	}
	if slices.Contains(projectConfigs(x.projectRoot()), e.config.path) {
		for _, note := range uncommitted(e.config, f) {
			x.say(notable, "%s", note)
		}
	}
	return nil
}

// checkAccepted calls the service as the plugin would, with the options of the last entry.
func (x examination) checkAccepted(ctx context.Context, loaded []entry, configs []*config) {
	e := loaded[len(loaded)-1]
	file := x.short(e.config.path)
	if len(loaded) > 1 {
		x.say(fine, "Work counts once, with the options in %s.", file)
	}
	o, err := e.readOptions()
	if err == nil {
		err = o.check()
	}
	if err != nil {
		x.say(failed, "The plugin would refuse its options in %s: %v.", file, err)
		return
	}
	address := baseURL(o.text("url"))
	if address == "" {
		x.say(failed, "The entry in %s has no url, so each process has a cap of its own: set CAPSVC_URL, and run %s.", file, x.setupFor(e))
		return
	}
	if inShell := baseURL(os.Getenv("CAPSVC_URL")); inShell != "" && inShell != address {
		x.say(notable, "opencode uses the url in %s, and not CAPSVC_URL.", file)
	}
	// A copy from a URL may be of a version that reads no saved token.
	saved := x.savedToken(address, slices.ContainsFunc(loaded, entry.isOnDisk))
	s, err := callService(ctx, address, cmp.Or(o.text("token"), saved))
	if err != nil {
		x.say(failed, "%v. Then run %s.", err, x.setupFor(e))
		return
	}
	x.say(fine, "%s.", s)
	x.noteVariables(e, o, saved == "" && s.me.Auth != wire.NoAuth)
	x.checkPools(ctx, s, o, configs)
}

func (x examination) savedToken(address string, isRead bool) string {
	tokens, err := x.savedTokens()
	if err != nil {
		x.say(notable, "%v.", err)
	}
	if x.tokensExposed() {
		x.say(notable, "Other users can read %s: capsvc setup mends that.", x.short(x.tokensPath()))
	}
	if !isRead {
		return ""
	}
	return tokens[address]
}

// noteVariables names what works only by this shell's variables.
func (x examination) noteVariables(e entry, o options, needsToken bool) {
	fromVariable := func(name string) bool {
		return o.given(name) == "" || variable.MatchString(e.config.source(e.config.member(e.options, name)))
	}
	const who = "The desktop app and a background server may lack the variable"
	if fromVariable("url") || needsToken && fromVariable("token") {
		x.say(notable, "The url or the token comes from this shell. %s: %s saves both.", who, x.setupFor(e))
	}
	if os.Getenv("NODE_EXTRA_CA_CERTS") != "" && strings.HasPrefix(baseURL(o.text("url")), "https:") {
		x.say(notable, "This check had NODE_EXTRA_CA_CERTS. %s: a private authority is best added to this machine's.", who)
	}
}

func (x examination) checkPools(ctx context.Context, s service, o options, configs []*config) {
	if s.me.Version != plugin.Version() {
		x.say(notable, "This capsvc is %s, and the service is %s.", plugin.Version(), s.me.Version)
	}
	// The first call was answered from the service's memory. This one needs its Redis.
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	slots, err := s.Slots(ctx, "", 0)
	if err != nil {
		x.say(failed, "The service can grant nothing now: %v.", err)
	}
	x.listPools(x.providersIn(configs), o, s.me, slots)
}
