package setup

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"slices"
	"time"

	"capsvc/plugin"
	"capsvc/wire"
)

// A Request says what to set up.
type Request struct {
	// URL and Token may be empty, to keep those of an earlier set-up. With none, the URL is DefaultURL.
	URL, Token string
	// Project picks the project's config in place of the global one.
	Project bool
	// Offline leaves the service unasked.
	Offline bool
}

// DefaultURL is where capsvc listens when it is given no flags.
const DefaultURL = "http://127.0.0.1:7420"

// An Outcome is what setup has to tell, in sentences. It has the changes that were made even when there is an error.
type Outcome struct {
	// Service says who accepted the token.
	Service string
	Changes []string
	Notes   []string
}

func (o *Outcome) changed(format string, args ...any) {
	o.Changes = append(o.Changes, fmt.Sprintf(format, args...))
}

// Install has opencode load the plugin from disk. It changes nothing unless the configs can be read
// and the service accepts the token, and nothing when it is run again.
func Install(ctx context.Context, r Request) (o Outcome, err error) {
	p, err := here()
	if err != nil {
		return o, err
	}
	s, err := p.scope(r.Project)
	if err != nil {
		return o, err
	}
	plan, err := s.plan(r)
	if err == nil {
		err = s.folder.checkFree()
	}
	if err == nil && !r.Offline {
		o.Service, err = plan.confirm(ctx)
	}
	if err != nil {
		return o, fmt.Errorf("%w. Nothing was changed", err)
	}
	if err := s.installFiles(plan, &o); err != nil {
		return o, err
	}
	target, edits := s.editConfigs(plan)
	if err := s.save(target); err != nil {
		return o, fmt.Errorf("%w. Make the file writable, or put this in its %q list yourself: %s", err, pluginKey, plan.entryText(s.spec(target)))
	}
	o.Changes = append(o.Changes, edits...)
	o.Notes = s.notes(plan, target, r.Project)
	return o, nil
}

// confirm asks the service. One that needs no token leaves none to save.
func (p *plan) confirm(ctx context.Context) (string, error) {
	service, err := callService(ctx, p.url, p.token)
	if err != nil {
		return "", err
	}
	if service.me.Auth == wire.NoAuth {
		p.token = ""
	}
	return service.String() + ".", nil
}

// installFiles comes before the entry, so that opencode never meets an entry without its plugin or token.
func (s *scope) installFiles(plan *plan, o *Outcome) error {
	newToken, err := s.saveToken(plan.url, plan.token)
	if err != nil {
		return err
	}
	if newToken && plan.token != "" {
		o.changed("Saved the token in %s, which only you can read.", s.short(s.tokensPath()))
	} else if newToken {
		o.changed("Deleted the saved token, since the service needs none.")
	}
	if s.folder.isCurrent() {
		if !newToken {
			return nil
		}
		// A running 2.x restarts a plugin whose manifest is newer, and the plugin then reads the token.
		return os.Chtimes(s.folder.file("package.json"), time.Time{}, time.Now())
	}
	old := packageAt(string(s.folder)).Version
	if err := s.folder.write(); err != nil {
		return err
	}
	if old == "" {
		o.changed("Put plugin %s in %s.", plugin.Version(), s.short(string(s.folder)))
	} else {
		o.changed("Replaced plugin %s with %s in %s.", old, plugin.Version(), s.short(string(s.folder)))
	}
	return nil
}

// editConfigs leaves the scope with one entry. It saves nothing.
func (s *scope) editConfigs(plan *plan) (target *config, changes []string) {
	target = s.target()
	if legacy := s.configs[0]; !hasList(target) {
		target.set(pluginKey, "[]")
		if isLegacy(legacy) {
			changes = s.carryOver(legacy, target)
		}
	}
	spec, file := s.spec(target), s.short(target.path)
	if e := ownEntryIn(target); e.node == nil {
		target.add(target.setting(pluginKey), plan.entryText(spec))
		changes = append(changes, fmt.Sprintf("Added the plugin to %s.", file))
	} else if plan.update(e, spec) {
		changes = append(changes, fmt.Sprintf("Updated the entry in %s.", file))
	}
	superseded := func(e entry) bool { return e.isPredecessor() || e.isCapsvc() && e.node != ownEntryIn(target).node }
	return target, slices.Concat(changes, plan.changes, s.dropAll(superseded))
}

// ownEntryIn is capsvc's last entry in the list that both lines read. It has no node if there is none.
func ownEntryIn(c *config) entry {
	for _, e := range slices.Backward(c.entries(pluginKey)) {
		if e.isCapsvc() {
			return e
		}
	}
	return entry{}
}

// carryOver copies the plugins of 1.19's legacy file, which a new list in the target would hide.
func (s *scope) carryOver(legacy, target *config) (changes []string) {
	for _, e := range legacy.entries(pluginKey) {
		if !e.isCapsvc() && !e.isPredecessor() {
			target.add(target.setting(pluginKey), legacy.source(e.node))
			changes = append(changes, fmt.Sprintf("Copied %s to %s, whose list hides that of %s.", e, s.short(target.path), legacyName))
		}
	}
	return changes
}

// notes name what is outside the scope, and bears on it.
func (s *scope) notes(plan *plan, target *config, project bool) (notes []string) {
	if project {
		notes = append(notes, uncommitted(target, s.folder)...)
		if address, _ := url.Parse(plan.url); wire.IsLoopback(address.Host) {
			notes = append(notes, fmt.Sprintf("For each teammate, %s is their own machine. Set CAPSVC_URL to share one service.", plan.url))
		}
	} else if s.globalDir() != s.usualDir() {
		notes = append(notes, "An opencode that is started without OPENCODE_CONFIG_DIR does not read this config. Run setup without it too.")
	}
	for _, e := range s.entriesElsewhere() {
		if e.isPredecessor() {
			notes = append(notes, predecessorNote(s.short(e.config.path)))
		} else if e.isCapsvc() {
			notes = append(notes, fmt.Sprintf("%s has an entry too. Work counts once, and capsvc doctor shows whose options apply here.", s.short(e.config.path)))
		}
	}
	return notes
}

// entriesElsewhere lists the plugins that opencode would load here from outside the scope.
func (s *scope) entriesElsewhere() (entries []entry) {
	var seen []string
	for _, c := range s.configs {
		seen = append(seen, c.path)
	}
	for _, l := range []line{line1, line2} {
		configs, _ := s.readConfigs(l)
		for _, c := range configs {
			if !slices.Contains(seen, c.path) {
				seen = append(seen, c.path)
				entries = append(entries, c.entries(pluginKey, pluginsKey)...)
			}
		}
	}
	return entries
}

func predecessorNote(file string) string {
	return fmt.Sprintf("%s loads %s, which holds subagents back too: remove it there.", file, predecessor)
}
