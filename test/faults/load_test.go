package faults

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"capsvc/wire"
)

const workersPerPool = 32

// A load is workers that keep some pools busy, each from a machine of its own.
type load struct {
	deployment *deployment
	ledgers    []*ledger
	links      []*proxy

	workers      sync.WaitGroup
	stopping     atomic.Bool
	keepingSlots atomic.Bool // while set, no holder releases
}

func (d *deployment) startLoad(random *rand.Rand, ledgers ...*ledger) *load {
	w := &load{deployment: d, ledgers: ledgers}
	for _, l := range ledgers {
		for i := range workersPerPool {
			m, own := d.newMachine(i), rand.New(rand.NewPCG(random.Uint64(), 0))
			w.links = append(w.links, m.link)
			w.workers.Go(func() { w.work(m, l, i, own) })
		}
	}
	d.t.Cleanup(w.stop)
	return w
}

// work takes one ticket after another. Most are released at once, for volume. Every
// eighth worker holds for up to two seconds, so that each fault meets running work.
func (w *load) work(m *machine, l *ledger, worker int, random *rand.Rand) {
	for n := 0; !w.stopping.Load(); n++ {
		ticket := wire.Ticket{ID: fmt.Sprint("w", worker, "-", n), User: fmt.Sprint("u", worker)}
		if !l.onlyPoolCap {
			ticket.User, ticket.Model = fmt.Sprint("u", worker%5), fmt.Sprint("m", random.IntN(4))
		}
		j := m.newJob(l, ticket)
		if !j.acquire() {
			return
		}
		if worker%8 == 0 {
			time.Sleep(time.Duration(random.IntN(2000)) * time.Millisecond)
		}
		for w.keepingSlots.Load() && !w.stopping.Load() {
			time.Sleep(20 * time.Millisecond)
		}
		j.release()
	}
}

// stop lets each worker finish its ticket, and closes their connections.
func (w *load) stop() {
	w.stopping.Store(true)
	w.workers.Wait()
	setAll(w.links, reset)
}

func (w *load) untilEveryPoolGrants() {
	for _, l := range w.ledgers {
		from := l.grantCount()
		w.deployment.until("pool "+l.pool+" grants again", func() bool { return l.grantCount() > from })
	}
}

func (w *load) grants() (sum int) {
	for _, l := range w.ledgers {
		sum += l.grantCount()
	}
	return sum
}
