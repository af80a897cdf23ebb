package runner

import (
	"os"
	"strings"
)

// marksVariable lists the marks of all the runs that a process is under. A child whose parent
// has exited is nobody's descendant any more, but it still has its environment.
const marksVariable = "CAPSVC_RUNS"

// A processTree is a command and everything that it has started.
type processTree struct {
	// Root is the command's process id, or 0 before it has started.
	Root int
	Mark string
	// TermedGroup is a process group that has been sent SIGTERM already, or 0.
	TermedGroup int
}

// markedEnvironment is the variable to give to the command.
func (t processTree) markedEnvironment() string {
	return marksVariable + "=" + strings.TrimSpace(os.Getenv(marksVariable)+" "+t.Mark)
}
