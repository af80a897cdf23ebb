package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/labstack/echo/v4"

	"capsvc/wire"
)

const (
	eventInterval = 250 * time.Millisecond
	pingInterval  = 10 * time.Second
	sendTimeout   = 10 * time.Second
	maxStreams    = 1000
	// A feed rests this many times as long as its last snapshot took, up to maxRest, so
	// that dashboards take a small share of Redis however large the pools are.
	restFactor = 60
	maxRest    = 3 * time.Second
)

// feeds lets all the streams of one view share each snapshot.
type feeds struct {
	mu      sync.Mutex
	byView  map[view]*feed
	streams int
}

type feed struct {
	streams int // guarded by feeds.mu

	mu     sync.Mutex
	frame  frame
	rested time.Time
}

// A frame is one server-sent event, as of a count of the gate's changes.
type frame struct {
	text       []byte
	changes    int64
	takenAt    time.Time
	countsDown bool // its words name a time that is running out
	err        error
}

func (f frame) differsFrom(sent frame) bool {
	return f.changes != sent.changes || (f.err == nil) != (sent.err == nil) || sent.countsDown && f.takenAt != sent.takenAt
}

func countsDown(slots wire.Slots) bool {
	return slices.ContainsFunc(slots.Pools, func(p wire.Pool) bool {
		return slices.ContainsFunc(p.Models, func(m wire.Model) bool { return m.CoolDownMS+m.QuotaMS > 0 })
	})
}

func (fs *feeds) join(v view) (*feed, error) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.streams >= maxStreams {
		return nil, wire.Errorf(wire.Limit, "this replica has its limit of %d event streams; close some, or poll /slots", maxStreams)
	}
	if fs.byView[v] == nil {
		fs.byView[v] = &feed{}
	}
	fs.streams++
	fs.byView[v].streams++
	return fs.byView[v], nil
}

func (fs *feeds) leave(v view) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.streams--
	if fs.byView[v].streams--; fs.byView[v].streams == 0 {
		delete(fs.byView, v)
	}
}

// latest returns the feed's frame, taken anew if it is out of date and the feed has rested.
// For a stream's first frame, old ages are enough to put it out of date.
func (s *server) latest(f *feed, v view, first bool) frame {
	f.mu.Lock()
	defer f.mu.Unlock()
	start, changes := time.Now(), s.Gate.Changes()
	current := f.frame.err == nil && f.frame.changes == changes && (!f.frame.countsDown || start.Sub(f.frame.takenAt) < time.Second)
	if start.Before(f.rested) || !first && current {
		return f.frame
	}
	slots, err := s.Gate.Slots(context.Background(), v.pool, v.limit) // others wait for it too
	name, body := "", any(slots)
	if err != nil {
		name, body = "event: problem\n", err
	}
	data, _ := json.Marshal(body) // wire's types cannot fail
	f.frame = frame{text: []byte(name + "data: " + string(data) + "\n\n"), changes: changes, takenAt: start, countsDown: countsDown(slots), err: err}
	f.rested = start.Add(min(max(time.Since(start)*restFactor, eventInterval/2), maxRest))
	return f.frame
}

func (s *server) events(c echo.Context, _ identity) error {
	v, err := parseView(c.QueryParams())
	if err != nil {
		return err
	}
	f, err := s.feeds.join(v)
	if err != nil {
		return err
	}
	defer s.feeds.leave(v)
	sent := s.latest(f, v, true)
	if refusal, ok := errors.AsType[*wire.Error](sent.err); ok && refusal.Code == wire.BadRequest {
		return refusal
	}

	header := c.Response().Header()
	header.Set(echo.HeaderContentType, "text/event-stream")
	header.Set(echo.HeaderCacheControl, "no-store")
	header.Set("X-Accel-Buffering", "no") // or nginx holds events back
	stream := http.NewResponseController(c.Response())
	var lastSend time.Time
	for text := sent.text; ; {
		if text != nil {
			lastSend = time.Now()
			_ = stream.SetWriteDeadline(lastSend.Add(sendTimeout))
			if _, err := c.Response().Write(text); err != nil || stream.Flush() != nil {
				return nil
			}
		}
		select {
		case <-c.Request().Context().Done():
			return nil
		case <-s.Stopping:
			return nil
		case <-time.After(eventInterval):
		}
		if _, err := s.identify(c.Request()); err != nil {
			return nil // its token was revoked
		}
		text = nil
		if now := s.latest(f, v, false); now.differsFrom(sent) {
			sent, text = now, now.text
		} else if time.Since(lastSend) >= pingInterval {
			text = []byte("event: ping\ndata: {}\n\n")
		}
	}
}
