package report

import (
	"fmt"
	"io"
	"strings"

	"capsvc/wire"
)

// WriteClients prints who was heard from, and who was not.
func WriteClients(w io.Writer, c wire.Clients) error {
	var text strings.Builder
	if len(c.Clients) == 0 {
		text.WriteString("Nobody was heard from in the last day.\n")
	} else {
		text.WriteString("Heard from in the last day:\n")
		rows := [][]string{{"LAST HEARD", "PROGRAM", "VERSION", "USER"}}
		for _, client := range c.Clients {
			rows = append(rows, []string{span(client.AgoMS) + " ago", client.Program, client.Version, client.User})
		}
		writeTable(&text, rows)
	}
	if len(c.Unseen) > 0 {
		fmt.Fprintf(&text, "\nIn the tokens file, but not heard from: %s\n", wire.Printable(strings.Join(c.Unseen, ", ")))
	}
	_, err := io.WriteString(w, text.String())
	return err
}
