package runner

import (
	"syscall"

	"github.com/prometheus/procfs"
)

// attributes has the kernel tell the command if this process is killed, since its slot goes too.
func attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM} }

// processes lists what runs, which leaves out zombies.
func processes() ([]process, error) {
	all, err := procfs.AllProcs()
	var table []process
	for _, p := range all {
		if stat, err := p.Stat(); err == nil && stat.State != "Z" {
			table = append(table, process{stat.PID, stat.PPID, stat.PGRP})
		}
	}
	return table, err
}
