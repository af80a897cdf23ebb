//go:build unix && !linux

package runner

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
)

func ownProgram() (string, error) { return os.Executable() }

// processes lists what runs, which leaves out zombies. It does not look for the mark.
func processes(string) ([]process, error) {
	listing, err := exec.Command("/bin/ps", "-A", "-o", "pid,ppid,pgid,state").Output()
	var table []process
	for line := range strings.Lines(string(listing)) {
		var p process
		var state string
		if _, err := fmt.Sscan(line, &p.pid, &p.parent, &p.group, &state); err == nil && state[0] != 'Z' {
			table = append(table, p)
		}
	}
	return table, err
}
