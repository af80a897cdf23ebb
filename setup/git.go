package setup

import (
	"fmt"
	"os/exec"
	"path/filepath"
)

// uncommitted warns, if git would share a config without the folder that its entry names. opencode 2.x
// would then run uncapped for each teammate, and say nothing.
func uncommitted(c *config, f folder) (notes []string) {
	git := func(args ...string) ([]byte, error) {
		return exec.Command("git", append([]string{"-C", filepath.Dir(c.path)}, args...)...).Output()
	}
	if _, err := git("check-ignore", c.path); err == nil {
		return nil
	}
	// This lists ignored files too. Outside a repository, or without git, it lists none.
	if files, _ := git("ls-files", "--others", "--", f.file("*.js"), f.file("package.json"), f.file(receiptName)); len(files) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("Commit the plugin with the config, or teammates will have an entry and no cap: git add --force %q", f)}
}
