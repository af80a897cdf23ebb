package setup

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"capsvc/wire"
)

// guardOption names a file in the plugin's folder, because opencode 1.19 refuses to start when such a file
// is missing. It would skip a missing plugin without a word.
const guardOption = "requires"

// optionVariables is each option of plugin/src/options.js, with its variable. A test holds the two together.
var optionVariables = map[string]string{
	"url":             "CAPSVC_URL",
	"token":           "CAPSVC_TOKEN",
	"max":             "OPENCODE_SUBAGENT_MAX",
	"user":            "CAPSVC_USER",
	"count":           "CAPSVC_COUNT",
	"idleSeconds":     "CAPSVC_IDLE_SECONDS",
	"whenUnreachable": "CAPSVC_WHEN_UNREACHABLE",
	"priority":        "CAPSVC_PRIORITY",
	"pools":           "",
	guardOption:       "",
}

var choices = map[string][]string{
	"count":           {"subagents", "all"},
	"whenUnreachable": {"wait", "local"},
	"priority":        {"normal", "low", "high"},
}

// options are those of an entry, with placeholders filled in.
type options map[string]any

func (c *config) readOptions(source string) (o options, err error) {
	if c.decode(cmp.Or(source, "null"), &o) != nil {
		return nil, errors.New("give the options as an object")
	}
	return o, nil
}

func (e entry) readOptions() (options, error) {
	return e.config.readOptions(e.config.source(e.options))
}

// given is an option as text. An unset placeholder leaves it blank.
func (o options) given(name string) string {
	if o[name] == nil {
		return ""
	}
	return strings.TrimSpace(fmt.Sprint(o[name]))
}

// text is an option, or else its variable.
func (o options) text(name string) string {
	return cmp.Or(o.given(name), strings.TrimSpace(os.Getenv(optionVariables[name])))
}

var oneLineOfASCII = regexp.MustCompile(`^[ -~]*$`)

// check says why the plugin would refuse these options, and the fix. It quotes no value.
func (o options) check() error {
	var fixes []string
	require := func(name string, usable bool, fix string) {
		if !usable && o.text(name) != "" {
			fixes = append(fixes, fmt.Sprintf("set %s (or %s) to %s", name, optionVariables[name], fix))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(o)) {
		if _, known := optionVariables[name]; !known {
			fixes = append(fixes, fmt.Sprintf("remove %q, which is no option", name))
		}
	}
	require("url", baseURL(o.text("url")) != "", addressRule)
	require("token", oneLineOfASCII.MatchString(o.text("token")), "the token alone, on one line")
	idle, _ := strconv.ParseFloat(o.text("idleSeconds"), 64)
	require("idleSeconds", idle > 0 && idle <= 86_400, "a number of seconds above 0, up to a day")
	for _, name := range slices.Sorted(maps.Keys(choices)) {
		require(name, slices.Contains(choices[name], strings.ToLower(o.text(name))), fmt.Sprintf("%q or %q", choices[name][0], choices[name][1]))
	}
	if _, usable := o.pools(); !usable {
		fixes = append(fixes, `make pools an object that maps each provider id to false or to a pool name with no "/"`)
	}
	if len(fixes) > 0 {
		return errors.New(strings.Join(fixes, "; "))
	}
	return nil
}

// pools maps providers to pool names, and to "" for no cap.
func (o options) pools() (pools map[string]string, usable bool) {
	given, isObject := o["pools"].(map[string]any)
	pools = map[string]string{}
	for provider, pool := range given {
		name, _ := pool.(string)
		if name = wire.FoldName(name); pool == false || name == "false" {
			name = ""
		} else if name == "" || strings.Contains(name, "/") {
			return nil, false
		}
		pools[wire.FoldName(provider)] = name
	}
	return pools, isObject || o["pools"] == nil
}

// poolOf is the name that the plugin asks for a provider's slots by, or "" if it asks for none.
func (o options) poolOf(provider string) string {
	pools, _ := o.pools()
	if name, mapped := pools[wire.FoldName(provider)]; mapped {
		return name
	}
	return strings.ReplaceAll(wire.FoldName(provider), "/", "-")
}

const addressRule = "an address that starts with http:// or https:// and has no password or query"

// baseURL spells an address as the plugin does, or gives "" for one that the plugin refuses.
func baseURL(text string) string {
	address, err := url.Parse(strings.TrimSpace(text))
	if err != nil {
		return ""
	}
	usualPort, known := map[string]string{"http": ":80", "https": ":443"}[address.Scheme]
	if !known || address.Hostname() == "" || address.User != nil || address.RawQuery != "" {
		return ""
	}
	return address.Scheme + "://" + strings.TrimSuffix(strings.ToLower(address.Host), usualPort) + strings.TrimRight(address.EscapedPath(), "/")
}
