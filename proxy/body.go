package proxy

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"capsvc/wire"
)

// waiterBytes is roughly what a waiting request costs apart from its body. Counting it bounds
// the number of small ones.
const waiterBytes = 64 << 10

// zstdWindow bounds what a body can make its decoder allocate. No usual level of compression needs more.
const zstdWindow = 8 << 20

// readBody reads all of a body before its request waits. That is how the model is known, and
// the server notices a caller's hanging up only once it has nothing more to read.
func (p *Proxy) readBody(w http.ResponseWriter, r *http.Request, space *space) ([]byte, error) {
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(p.Limits.Silence))
	body, err := p.readAll(r.Body, max(r.ContentLength, 0), space)
	if err == nil {
		_ = connection.SetReadDeadline(time.Time{})
	}
	return body, err
}

// decompress gives a body as the upstream will read it, or as it is if it cannot be decompressed.
// It fails only at a limit.
func (p *Proxy) decompress(body []byte, encoding string, space *space) ([]byte, error) {
	var plain io.Reader
	var err error
	switch wire.FoldName(encoding) {
	case "gzip", "x-gzip":
		plain, err = gzip.NewReader(bytes.NewReader(body))
	case "deflate":
		plain, err = zlib.NewReader(bytes.NewReader(body))
	case "br":
		plain = brotli.NewReader(bytes.NewReader(body))
	case "zstd":
		// With no concurrency it starts no goroutine, and so need not be closed.
		plain, err = zstd.NewReader(bytes.NewReader(body), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(zstdWindow))
	default:
		return body, nil
	}
	if err != nil {
		return body, nil
	}
	text, err := p.readAll(plain, 0, space)
	if err != nil && !errors.As(err, new(*problem)) {
		return body, nil
	}
	return text, err
}

// readAll reads within the limits. size is 0 if it is not known.
func (p *Proxy) readAll(from io.Reader, size int64, space *space) ([]byte, error) {
	tooLarge := func() error {
		return problemf(http.StatusRequestEntityTooLarge, "the request is over %d MiB: compact the conversation, or leave out large files", p.Limits.Body>>20)
	}
	if size > p.Limits.Body {
		return nil, tooLarge()
	}
	if err := space.take(waiterBytes + size); err != nil {
		return nil, err
	}
	body := make([]byte, 0, size+1) // One more, to read the end into.
	for {
		n, err := from.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		switch {
		case int64(len(body)) > p.Limits.Body:
			return nil, tooLarge()
		case errors.Is(err, io.EOF):
			return body, nil
		case err != nil:
			return nil, err
		case len(body) == cap(body):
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
