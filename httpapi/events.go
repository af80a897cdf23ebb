package httpapi

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"sync"
	"time"

	"github.com/labstack/echo/v4"

	"capsvc/redisgate"
	"capsvc/wire"
)

const (
	eventInterval = 250 * time.Millisecond
	pingInterval  = 10 * time.Second
	sendTimeout   = 10 * time.Second
	maxStreams    = 1000
)

// streams counts the event streams, and gives those of one view the same feed.
type streams struct {
	mu     sync.Mutex
	byView map[view]*sharedFeed
	open   int
}

type sharedFeed struct {
	feed
	readers int // guarded by streams.mu
}

func (st *streams) join(gate *redisgate.Gate, v view) (*feed, error) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.open >= maxStreams {
		return nil, wire.Errorf(wire.Limit, "this replica has its limit of %d event streams; close some, or poll /slots", maxStreams)
	}
	if st.byView[v] == nil {
		take := func(ctx context.Context) (wire.Slots, error) { return gate.Slots(ctx, v.pool, v.limit) }
		st.byView[v] = &sharedFeed{feed: feed{take: take, changes: gate.Changes}}
	}
	st.open++
	st.byView[v].readers++
	return &st.byView[v].feed, nil
}

func (st *streams) leave(v view) {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.open--
	if st.byView[v].readers--; st.byView[v].readers == 0 {
		delete(st.byView, v)
	}
}

func (f frame) differsFrom(sent frame) bool {
	return f.changes != sent.changes || (f.err == nil) != (sent.err == nil) || sent.countsDown && f.takenAt != sent.takenAt
}

func (f frame) asEvent() []byte {
	if f.err != nil {
		return fmt.Appendf(nil, "event: problem\ndata: %s\n\n", f.json)
	}
	return fmt.Appendf(nil, "data: %s\n\n", f.json)
}

func (s *server) events(c echo.Context, _ identity) error {
	v, err := parseView(c.QueryParams())
	if err != nil {
		return err
	}
	f, err := s.streams.join(s.Gate, v)
	if err != nil {
		return err
	}
	defer s.streams.leave(v)
	sent := f.latest(0) // with present ages
	if refusal, ok := errors.AsType[*wire.Error](sent.err); ok && refusal.Code == wire.BadRequest {
		return refusal
	}

	header := c.Response().Header()
	header.Set(echo.HeaderContentType, "text/event-stream")
	header.Set(echo.HeaderCacheControl, "no-store")
	header.Set("X-Accel-Buffering", "no") // or nginx holds events back
	stream := http.NewResponseController(c.Response())
	var lastSend time.Time
	for text := sent.asEvent(); ; {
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
		if now := f.latest(math.MaxInt64); now.differsFrom(sent) {
			sent, text = now, now.asEvent()
		} else if time.Since(lastSend) >= pingInterval {
			text = []byte("event: ping\ndata: {}\n\n")
		}
	}
}
