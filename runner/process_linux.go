package runner

import (
	"slices"
	"strings"

	"github.com/prometheus/procfs"
)

// ownProgram works even if the binary was replaced during the wait. It also gives the guard
// another process name, so that killing every capsvc by name leaves it to do its work.
func ownProgram() (string, error) { return "/proc/self/exe", nil }

// processes lists what runs, which leaves out zombies.
func processes(mark string) ([]process, error) {
	all, err := procfs.AllProcs()
	var table []process
	for _, p := range all {
		if stat, err := p.Stat(); err == nil && stat.State != "Z" {
			table = append(table, process{pid: stat.PID, parent: stat.PPID, group: stat.PGRP, marked: hasMark(p, mark)})
		}
	}
	return table, err
}

func hasMark(p procfs.Proc, mark string) bool {
	environment, _ := p.Environ() // Another user's cannot be read.
	return slices.ContainsFunc(environment, func(variable string) bool {
		marks, found := strings.CutPrefix(variable, marksVariable+"=")
		return found && slices.Contains(strings.Fields(marks), mark)
	})
}
