package runner

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

var relayed = []os.Signal{os.Interrupt, syscall.SIGTERM}

func start(cmd *exec.Cmd) error { return cmd.Start() }

// relay has nothing to do: the console sends its events to every process attached to it.
func relay(*exec.Cmd, os.Signal) {}

// dieOfInterrupt has nothing to do: no Windows shell looks at how a command died.
func dieOfInterrupt() {}

// stop ends the command and its descendants at once. Windows has no gentler signal to send.
func stop(cmd *exec.Cmd, _ time.Duration) {
	_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(cmd.Process.Pid)).Run()
	_ = cmd.Process.Kill()
}
