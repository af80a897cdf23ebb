package setup

import (
	"cmp"
	"fmt"
	"strings"
)

// A plan is what the entry will say.
type plan struct {
	url, token string
	// options are those of the earlier entry, comments and all, brought up to date.
	options *document
	changes []string
}

func (s *scope) plan(r Request) (*plan, error) {
	source, earlier := s.earlierOptions()
	old, err := earlier.readOptions(source)
	if err != nil {
		return nil, fmt.Errorf("in the entry in %s, %w", earlier.path, err)
	}
	p := &plan{url: baseURL(cmp.Or(strings.TrimSpace(r.URL), old.given("url"), s.globalURL(), DefaultURL))}
	if p.url == "" {
		return nil, fmt.Errorf("set CAPSVC_URL (or --url) to %s", addressRule)
	}
	if old == nil {
		source = "{ \"url\": " + quote(p.url) + " }"
	}
	if p.options, err = parseDocument(source); err != nil {
		return nil, err
	}
	p.setURL(old)
	saved, err := s.savedTokens()
	if err != nil {
		return nil, err
	}
	p.token = cmp.Or(strings.TrimSpace(r.Token), old.given("token"), saved[p.url])
	p.takeOutToken(old)
	p.options.set(guardOption, quote("{file:"+s.spec(s.target())+"/"+receiptName+"}"))

	final, err := earlier.readOptions(p.options.text)
	if err == nil {
		final["token"] = p.token
		err = final.check()
	}
	if err != nil {
		return nil, fmt.Errorf("the plugin would refuse its options (%s): %w", earlier.path, err)
	}
	return p, nil
}

// earlierOptions gives those of the scope's last entry as they are written, and their file.
func (s *scope) earlierOptions() (string, *config) {
	if own := s.entries(entry.isCapsvc); len(own) > 0 {
		last := own[len(own)-1]
		return last.config.source(last.options), last.config
	}
	for _, e := range s.entries(entry.isPredecessor) {
		if limit := e.config.member(e.options, "max"); limit != nil {
			return `{ "max": ` + e.config.source(limit) + " }", e.config
		}
	}
	return "", s.target()
}

// globalURL is the address in the user's global entry, which a project's starts from. It is "" if there is none.
func (p place) globalURL() string {
	global, err := p.scope(false)
	if err != nil {
		return ""
	}
	source, c := global.earlierOptions()
	options, _ := c.readOptions(source)
	return options.given("url")
}

// setURL writes the address out. One from a variable would leave an opencode that lacks the variable with no shared cap.
func (p *plan) setURL(old options) {
	written := p.options.source(p.options.member(p.options.root, "url"))
	if old == nil || baseURL(old.given("url")) == p.url && !variable.MatchString(written) {
		return
	}
	p.options.set("url", quote(p.url))
	p.changes = append(p.changes, fmt.Sprintf("Set its url to %s.", p.url))
}

// takeOutToken removes a token that is written out, and a placeholder that would win over the new token.
func (p *plan) takeOutToken(old options) {
	node := p.options.member(p.options.root, "token")
	isPlaceholder := placeholder.MatchString(p.options.source(node))
	if node == nil || isPlaceholder && cmp.Or(old.given("token"), p.token) == p.token {
		return
	}
	p.options.remove(p.options.root, node)
	p.changes = append(p.changes, "Took the token out of its options. Whoever shares that file must run capsvc setup with a token too.")
}

func (p *plan) entryText(spec string) string { return "[" + quote(spec) + ", " + p.options.text + "]" }

// update rewrites an entry where it stands, and says whether that changed it.
func (p *plan) update(e entry, spec string) bool {
	c, before := e.config, e.config.text
	if isArray(e.node) && e.options != nil {
		c.apply(splice{e.specNode.StartOffset, e.specNode.EndOffset, quote(spec)}, splice{e.options.StartOffset, e.options.EndOffset, p.options.text})
	} else {
		c.replace(e.node, p.entryText(spec))
	}
	return c.text != before
}
