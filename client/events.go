package client

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"capsvc/wire"
)

// maxSilence allows for two lost pings.
const maxSilence = 25 * time.Second

// Events calls show with each snapshot, as Slots would return it. It always ends with
// an error: the context's, a problem that the service reports, or a broken stream.
func (c *Client) Events(ctx context.Context, pool string, limit int, show func(wire.Slots)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(maxSilence, func() { cancel(context.DeadlineExceeded) })
	defer watchdog.Stop()
	return c.exchange(ctx, http.MethodGet, "/v1/events"+selection(pool, limit), nil, func(response *http.Response) error {
		return c.readEvents(response, watchdog, show)
	})
}

func (c *Client) readEvents(response *http.Response, watchdog *time.Timer, show func(wire.Slots)) error {
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		return c.foreign("an answer that is no event stream")
	}
	for event, lines := "", bufio.NewReader(response.Body); ; watchdog.Reset(maxSilence) {
		line, err := lines.ReadString('\n')
		if err != nil {
			return c.unreachable(err)
		}
		field, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		switch {
		case field == "":
			event = ""
		case field == "event":
			event = strings.TrimSpace(value)
		case field == "data" && event == "problem":
			var problem wire.Error
			_ = json.Unmarshal([]byte(value), &problem)
			return errors.New(wire.Printable(problem.Message))
		case field == "data" && event == "":
			var slots wire.Slots
			if json.Unmarshal([]byte(value), &slots) != nil {
				return c.foreign("an event that is no snapshot")
			}
			show(slots)
		}
	}
}
