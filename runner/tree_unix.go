//go:build unix

package runner

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	pollEvery = 50 * time.Millisecond
	// killRounds bounds the wait for a process that cannot be killed, such as root's.
	killRounds = 20
)

// A process is a row of the system's process table.
type process struct {
	pid, parent, group int
	marked             bool
}

// stop sends SIGTERM to the whole tree, and SIGKILL to what is left after killAfter.
func (t processTree) stop(killAfter time.Duration) {
	var members []process
	if t.Root != 0 {
		// The command gets its signal first, or it could take the death of a child for the
		// end of its work, and exit without cleaning up.
		members = []process{{pid: t.Root}}
	}
	members = t.members(members)
	for _, p := range members {
		// Many programs take a second signal as an order to skip their clean-up.
		if t.TermedGroup == 0 || p.group != t.TermedGroup {
			_ = unix.Kill(p.pid, unix.SIGTERM)
		}
	}
	for deadline := time.Now().Add(killAfter); len(members) > 0 && time.Now().Before(deadline); {
		time.Sleep(pollEvery)
		members = t.members(members)
	}
	// One round would miss a child that is started between the listing and the signal.
	for round := 0; len(members) > 0 && round < killRounds; round++ {
		for _, p := range members {
			_ = unix.Kill(p.pid, unix.SIGKILL)
		}
		time.Sleep(pollEvery)
		members = t.members(members)
	}
}

// members returns those of known that still run, then the processes that have the mark or are
// in the command's process group, and everything below any of them. Carrying known along keeps
// hold of orphans that have neither.
func (t processTree) members(known []process) []process {
	table, err := processes(t.Mark)
	if err != nil {
		return known
	}
	var members []process
	isMember := map[int]bool{}
	add := func(p process) { members, isMember[p.pid] = append(members, p), true }
	for _, old := range known {
		if i := slices.IndexFunc(table, func(p process) bool { return p.pid == old.pid }); i >= 0 {
			add(table[i])
		}
	}
	for grew := true; grew; {
		grew = false
		for _, p := range table {
			if !isMember[p.pid] && (p.marked || isMember[p.parent] || t.Root != 0 && p.group == t.Root) {
				add(p)
				grew = true
			}
		}
	}
	return members
}
