package client

import (
	"math"
	"net/http"
	"strconv"
	"time"

	"capsvc/wire"
)

// statusOverloaded is Anthropic's.
const statusOverloaded = 529

// Throttled says whether a provider turned a request away for load, and how long it asked to
// be left alone, which is 0 if it did not say. It reads only the status and headers.
func Throttled(response *http.Response) (retryAfter time.Duration, throttled bool) {
	switch response.StatusCode {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable, statusOverloaded:
		return readRetryAfter(response.Header), true
	}
	return 0, false
}

func readRetryAfter(header http.Header) time.Duration {
	if wait, ok := parseWait(header.Get("Retry-After-Ms"), time.Millisecond); ok {
		return wait
	}
	if wait, ok := parseWait(header.Get("Retry-After"), time.Second); ok {
		return wait
	}
	until, err := http.ParseTime(header.Get("Retry-After"))
	if err != nil {
		return 0
	}
	// The provider's own clock is the one that its date is on.
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(until.Sub(now), 0)
}

func parseWait(text string, unit time.Duration) (wait time.Duration, ok bool) {
	n, err := strconv.ParseFloat(text, 64)
	if n *= float64(unit); err == nil && n >= 0 && n < math.MaxInt64 {
		return time.Duration(n), true
	}
	return 0, false
}

// ReleaseThrottled is Release for a slot whose request the provider turned away: see Throttled.
// The service learns the provider's limit from it. Retry with a new ticket that has this one's
// Place. Once the slot's context has ended, it does nothing.
func (s *Slot) ReleaseThrottled(retryAfter time.Duration) {
	s.release(throttleReport(s.ticket, retryAfter))
}

// ReportThrottled is ReleaseThrottled for a request that held no slot.
func (c *Client) ReportThrottled(pool, model string, retryAfter time.Duration) {
	c.releaseInBackground(throttleReport(wire.Ticket{Pool: pool, ID: newID(), Model: model}, retryAfter), 0, func() {})
}

func throttleReport(t wire.Ticket, retryAfter time.Duration) wire.Release {
	return wire.Release{
		Ticket:    wire.Ticket{Pool: t.Pool, ID: t.ID, Model: t.Model},
		Throttled: true, RetryAfterMS: max(retryAfter.Milliseconds(), 0),
	}
}
