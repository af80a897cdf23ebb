package plugin

import (
	"encoding/json"
	"errors"
)

// Version is the version of the plugin and of capsvc. It is written in package.json alone.
func Version() string {
	var manifest struct{ Version string }
	text, err := files.ReadFile("package.json")
	if err := errors.Join(err, json.Unmarshal(text, &manifest)); err != nil {
		panic(err) // The file is embedded, so only a broken build gets here.
	}
	return manifest.Version
}
