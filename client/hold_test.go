package client_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"capsvc/client"
	"capsvc/internal/redistest"
	"capsvc/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var ticket = wire.Ticket{Pool: "p"}

// A fixture is a client of a real service with a cap of 1.
type fixture struct {
	testing.TB
	*client.Client
	connections atomic.Int32
}

// newFixture has each call go through intercept, unless that is nil.
func newFixture(t testing.TB, intercept func(w http.ResponseWriter, r *http.Request, service http.Handler)) *fixture {
	f := &fixture{TB: t}
	service, stop := newService()
	server := httptest.NewUnstartedServer(service)
	if intercept != nil {
		server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { intercept(w, r, service) })
	}
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			f.connections.Add(1)
		}
	}
	server.Start()
	var err error
	f.Client, err = client.New(server.URL, "")
	f.must(err)
	t.Cleanup(func() { f.Flush(context.Background()); stop(); server.Close() })
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) hold(ticket wire.Ticket) *client.Slot {
	f.Helper()
	slot, err := f.Hold(f.Context(), ticket, client.HoldOptions{})
	f.must(err)
	f.Cleanup(slot.Release)
	return slot
}

func (f *fixture) untilPoolHas(held, waiting int) (pool wire.Pool) {
	f.Helper()
	redistest.Until(f, "the pool has those tickets", func() bool {
		slots, err := f.Slots(f.Context(), "p", 10)
		f.must(err)
		if len(slots.Pools) > 0 {
			pool = slots.Pools[0]
		}
		return pool.Held == held && pool.Waiting == waiting
	})
	return pool
}

func TestACallerThatGaveUpKeepsItsPlaceInARetry(t *testing.T) {
	f := newFixture(t, nil)
	f.hold(ticket)
	ctx, giveUp := context.WithCancel(t.Context())
	_, err := f.Hold(ctx, ticket, client.HoldOptions{Observe: func(client.Progress) { giveUp() }})
	failure, ok := errors.AsType[*client.WaitError](err)
	if !ok || !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want a WaitError for the cancellation", err)
	}
	f.Flush(t.Context())
	if status, err := f.Acquire(t.Context(), wire.Ticket{Pool: "p", ID: "later"}); status.Position != 1 {
		t.Fatalf("got %+v and %v, want the queue to have been empty", status, err)
	}
	if status, err := f.Acquire(t.Context(), wire.Ticket{Pool: "p", ID: "retry", Place: failure.Place}); status.Position != 1 {
		t.Errorf("got %+v and %v, want the retry to go first", status, err)
	}
}

func TestTheEndOfItsContextReleasesAHolder(t *testing.T) {
	f := newFixture(t, nil)
	ctx, cancel := context.WithCancel(t.Context())
	_, err := f.Hold(ctx, ticket, client.HoldOptions{})
	f.must(err)
	cancel()
	if reason := f.untilPoolHas(0, 0).Recent[0].Reason; reason != wire.Released {
		t.Errorf("the ticket was %s", reason)
	}
}

func TestNoCancellationLeavesATicketBehind(t *testing.T) {
	f := newFixture(t, nil)
	var callers sync.WaitGroup
	for i := range 200 {
		callers.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*500*time.Microsecond)
			defer cancel()
			if slot, err := f.Hold(ctx, ticket, client.HoldOptions{}); err == nil {
				slot.Release()
			}
		})
	}
	callers.Wait()
	f.Flush(t.Context())
	if status, err := f.Acquire(t.Context(), wire.Ticket{Pool: "p", ID: "next"}); status.State != wire.Held {
		t.Errorf("got %+v and %v, want the slot to be free", status, err)
	}
}

func TestAdoptedWorkIsCountedAboveTheCap(t *testing.T) {
	f := newFixture(t, nil)
	f.hold(ticket)
	slot := f.Adopt(t.Context(), ticket, client.HoldOptions{})
	defer slot.Release()
	f.untilPoolHas(2, 0)
	redistest.Until(t, "it knows that it is over", func() bool { return slot.Status().Over })
}

func TestSlotsReuseConnections(t *testing.T) {
	const atOnce, rounds = 50, 20
	f := newFixture(t, nil)
	var callers sync.WaitGroup
	for range atOnce {
		callers.Go(func() {
			for range rounds {
				slot, err := f.Hold(t.Context(), ticket, client.HoldOptions{})
				if err != nil {
					t.Error(err)
					return
				}
				slot.Release()
			}
		})
	}
	callers.Wait()
	if opened := f.connections.Load(); opened > 4*atOnce {
		t.Errorf("%d tickets, %d at once, opened %d connections", atOnce*rounds, atOnce, opened)
	}
}

func TestACallersDeadlineCostsOnlyItsOwnConnection(t *testing.T) {
	f := newFixture(t, nil)
	_, err := f.Acquire(t.Context(), wire.Ticket{Pool: "p", ID: "holder"})
	f.must(err)
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	transports := 0
	f.ConfigureTransport(func(*http.Transport) { transports++ })
	if _, err := f.Hold(ctx, ticket, client.HoldOptions{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v, want the deadline", err)
	}
	if f.Flush(t.Context()); transports != 1 {
		t.Errorf("the client dropped all its connections %d times", transports-1)
	}
}

func TestAFirstCallParksOnlyWhileWaitsAreShort(t *testing.T) {
	firstWaitMS := make(chan int64, 1)
	var seen sync.Map
	f := newFixture(t, func(w http.ResponseWriter, r *http.Request, service http.Handler) {
		body, _ := io.ReadAll(r.Body)
		var asked wire.Ticket
		if json.Unmarshal(body, &asked) == nil && r.URL.Path == "/v1/acquire" {
			if _, again := seen.LoadOrStore(asked.ID, true); !again {
				firstWaitMS <- asked.WaitMS
			}
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		service.ServeHTTP(w, r)
	})
	holder := f.hold(ticket)
	<-firstWaitMS
	// Each ticket waits until its first call is answered, so one that parks there has waited long.
	for i, parks := range []bool{false, true, false} {
		next, err := f.Hold(t.Context(), ticket, client.HoldOptions{Observe: func(client.Progress) { holder.Release() }})
		f.must(err)
		if waitMS := <-firstWaitMS; parks != (waitMS > 0) {
			t.Errorf("ticket %d began with wait_ms %d", i, waitMS)
		}
		holder = next
	}
	holder.Release()
}

func TestAGrantFromBeforeTheMachineSleptIsNotTrusted(t *testing.T) {
	var acquires atomic.Int32
	f := newFixture(t, func(w http.ResponseWriter, r *http.Request, service http.Handler) {
		if r.URL.Path == "/v1/acquire" && acquires.Add(1) == 1 {
			client.SleepMachine(time.Hour)
		}
		service.ServeHTTP(w, r)
	})
	f.hold(ticket)
	if n := acquires.Load(); n != 2 {
		t.Errorf("it started after %d acquires, want 2", n)
	}
}

func TestMaxOutageAlsoBoundsACallThatHangs(t *testing.T) {
	var releases atomic.Int32
	f := newFixture(t, func(w http.ResponseWriter, r *http.Request, service http.Handler) {
		if r.URL.Path == "/v1/release" {
			releases.Add(1)
			service.ServeHTTP(w, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	// The context ends before a call would time out by itself.
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
	defer cancel()
	_, err := f.Hold(ctx, ticket, client.HoldOptions{MaxOutage: 50 * time.Millisecond})
	if f.Flush(t.Context()); !errors.Is(err, client.ErrOutage) || releases.Load() != 1 {
		t.Errorf("got %v and %d releases, want ErrOutage and 1", err, releases.Load())
	}
}

// BenchmarkHold shows what a caller waits for with a slot free, on loopback.
func BenchmarkHold(b *testing.B) {
	f := newFixture(b, nil)
	for b.Loop() {
		slot, err := f.Hold(b.Context(), ticket, client.HoldOptions{})
		f.must(err)
		slot.Release()
		b.StopTimer()
		f.Flush(b.Context())
		b.StartTimer()
	}
}
