package runner

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/windows"
)

var relayed = []os.Signal{os.Interrupt, syscall.SIGTERM}

func ownProgram() (string, error) { return os.Executable() }

// detached keeps a process from the console's events.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW}
}

func start(command, variables []string) (*exec.Cmd, error) {
	cmd := newCommand(command, variables)
	return cmd, cmd.Start()
}

// relay has nothing to do: the console sends its events to every process attached to it.
func relay(*exec.Cmd, os.Signal) (group int) { return 0 }

// dieOfInterrupt has nothing to do: no Windows shell looks at how a command died.
func dieOfInterrupt() {}

// stop ends the whole tree at once. Windows has no gentler signal to send.
func (t processTree) stop(time.Duration) {
	if t.Root == 0 {
		return
	}
	_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(t.Root)).Run()
	if root, err := os.FindProcess(t.Root); err == nil {
		_ = root.Kill()
	}
}
