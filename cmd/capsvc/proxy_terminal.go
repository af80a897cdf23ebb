package main

import (
	"fmt"
	"os"
	"reflect"

	"golang.org/x/term"
)

// noticesBesideCommand writes to stderr, except while the command has a terminal UI up. That is
// known by the terminal's modes, which such a UI must change to read single keys. Call it
// before the command starts.
func noticesBesideCommand() func(string) {
	atStart := terminalModes()
	return func(notice string) {
		if !term.IsTerminal(int(os.Stderr.Fd())) || reflect.DeepEqual(terminalModes(), atStart) {
			fmt.Fprintln(os.Stderr, "capsvc:", notice)
		}
	}
}

// terminalModes has nil for a stream that is no terminal.
func terminalModes() [2]*term.State {
	input, _ := term.GetState(int(os.Stdin.Fd()))
	output, _ := term.GetState(int(os.Stderr.Fd()))
	return [2]*term.State{input, output}
}
