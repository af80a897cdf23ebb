//go:build unix && !linux

package runner

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
)

func attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }

// processes lists what runs, which leaves out zombies.
func processes() ([]process, error) {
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
