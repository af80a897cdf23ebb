// Package setup puts the plugin into opencode, takes it out again, and checks that it will work.
//
// The plugin's files go in a folder beside the config file, and the entry names that folder by a
// relative path. So loading needs no network, and a config that is synced or committed with its
// folder works on another machine. The token goes in neither, but in a private file in the user's
// home, where the plugin looks it up by the service's address.
//
// opencode says nothing when it skips a plugin. So Examine does as each line of opencode would: it
// finds and merges the config files (lines.go), reads the options (options.go), and calls the
// service through the proxy and with the certificates that opencode's runtime would use (route.go).
package setup
