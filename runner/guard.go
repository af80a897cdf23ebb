package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"time"

	"capsvc/client"
	"capsvc/wire"
)

// A process that is killed cannot stop its command, and its slot is free after the grace.
// So each run has a guard: a second process, outside its process group, that only reads a
// pipe from it. A run that ends well kills its guard. If the pipe closes first, the run is
// dead, and the guard holds the slot for as long as it takes to stop the command.
type guard struct {
	cmd  *exec.Cmd
	pipe io.Writer
}

// guardOrders is what goes down the pipe, as JSON. The last to arrive holds.
type guardOrders struct {
	URL, Token string
	Ticket     wire.Ticket
	KillAfter  time.Duration
	Tree       processTree
}

func startGuard(args []string) (*guard, error) {
	program, err := ownProgram()
	if err != nil {
		return nil, fmt.Errorf("cannot find this program, to guard the command: %w", err)
	}
	cmd := exec.Command(program, args...)
	cmd.Args[0], cmd.SysProcAttr = os.Args[0], detached()
	pipe, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot start the command's guard: %w", err)
	}
	return &guard{cmd: cmd, pipe: pipe}, nil
}

// order fails only if somebody has killed the guard, which is no reason to stop the command.
func (g *guard) order(orders guardOrders) { _ = json.NewEncoder(g.pipe).Encode(orders) }

func (g *guard) dismiss() {
	_ = g.cmd.Process.Kill()
	_ = g.cmd.Wait()
}

// Guard is all that the process does which a Job starts with its GuardArgs.
func Guard() error {
	signal.Ignore(relayed...)
	var orders guardOrders
	for pipe := json.NewDecoder(os.Stdin); pipe.Decode(&orders) == nil; {
	}
	if orders.Ticket.ID == "" {
		orders.Tree.stop(orders.KillAfter)
		return nil
	}
	c, err := client.New(orders.URL, orders.Token)
	if err != nil {
		return err
	}
	defer Flush(c)
	defer c.Adopt(context.Background(), orders.Ticket, client.HoldOptions{}).Release()
	orders.Tree.stop(orders.KillAfter)
	return nil
}
