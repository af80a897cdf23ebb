package proxy

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"
)

// waiterBytes is roughly what a waiting request costs apart from its body. Counting it bounds
// the number of small ones.
const waiterBytes = 64 << 10

// readBody reads all of a body before its request waits. That is how the model is known, and
// the server notices a caller's hanging up only once it has nothing more to read.
func (p *Proxy) readBody(w http.ResponseWriter, r *http.Request, space *space) ([]byte, error) {
	tooLarge := func() error {
		return problemf(http.StatusRequestEntityTooLarge, "the request is over %d MiB: compact the conversation, or leave out large files", p.Limits.Body>>20)
	}
	if r.ContentLength > p.Limits.Body {
		return nil, tooLarge()
	}
	if err := space.take(waiterBytes + max(r.ContentLength, 0)); err != nil {
		return nil, err
	}
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(p.Limits.Silence))
	body := make([]byte, 0, max(r.ContentLength, 0)+1) // One more, to read the end into.
	for {
		n, err := r.Body.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		switch {
		case int64(len(body)) > p.Limits.Body:
			return nil, tooLarge()
		case errors.Is(err, io.EOF):
			_ = connection.SetReadDeadline(time.Time{})
			return body, nil
		case err != nil:
			return nil, err
		case len(body) == cap(body): // Its length was not given.
			body = slices.Grow(body, waiterBytes)
			if err := space.take(int64(cap(body) - len(body))); err != nil {
				return nil, err
			}
		}
	}
}

// A room bounds the bytes of all waiting requests to size, and those of one user to share.
type room struct {
	size, share int64

	mu     sync.Mutex
	used   int64
	byUser map[string]int64
}

// A space is one request's part of a room.
type space struct {
	room  *room
	user  string
	bytes int64
}

func (r *room) open(user string) *space { return &space{room: r, user: user} }

func (s *space) take(bytes int64) error {
	r := s.room
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.used+bytes > r.size || r.byUser[s.user]+bytes > r.share {
		return problemf(http.StatusServiceUnavailable, "too many requests are waiting in the proxy: send fewer at once, and try again")
	}
	r.used, r.byUser[s.user], s.bytes = r.used+bytes, r.byUser[s.user]+bytes, s.bytes+bytes
	return nil
}

// free is safe to repeat.
func (s *space) free() {
	r := s.room
	r.mu.Lock()
	defer r.mu.Unlock()
	r.used, r.byUser[s.user], s.bytes = r.used-s.bytes, r.byUser[s.user]-s.bytes, 0
	if r.byUser[s.user] == 0 {
		delete(r.byUser, s.user)
	}
}
