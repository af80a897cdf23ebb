package runner

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"
)

// A run inside another run on the same pool cannot simply queue: the outer one holds a
// slot and waits for it. Nor may it simply go ahead, or a fan-out would escape the cap.
// So each run lends its slot to one inner run at a time. The others queue for tickets
// of their own, and take whichever comes first.
//
// The lender listens on loopback, and leaves its address and a key in the command's
// environment. A borrower sends the key, and is answered yours, or busy and later yours.
// The loan lasts as long as the connection, so it ends even if either side is killed.
const (
	yours = 'y'
	busy  = 'b'
)

// lenderLimit is how long a lender may take to answer.
const lenderLimit = 5 * time.Second

// loanVariable names the environment variable that offers a slot of this pool.
func loanVariable(service, pool string) string {
	sum := sha256.Sum256([]byte(strings.ToLower(service + " " + strings.TrimSpace(pool))))
	return fmt.Sprintf("CAPSVC_LOAN_%X", sum[:6])
}

// lend serves borrowers until the context ends, and returns the offer for borrow.
func lend(ctx context.Context) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("cannot listen for nested runs: %w", err)
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	key := rand.Text()
	go func() {
		var slot sync.Mutex
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go serveBorrower(ctx, conn, key, &slot)
		}
	}()
	return listener.Addr().String() + "/" + key, nil
}

func serveBorrower(ctx context.Context, conn net.Conn, key string, slot *sync.Mutex) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	sent := make([]byte, len(key))
	if _, err := io.ReadFull(conn, sent); err != nil || string(sent) != key {
		return
	}
	// A failed write shows as the end of the read below.
	if !slot.TryLock() {
		_, _ = conn.Write([]byte{busy})
		slot.Lock()
	}
	defer slot.Unlock()
	if ctx.Err() == nil {
		_, _ = conn.Write([]byte{yours})
		_, _ = io.Copy(io.Discard, conn)
	}
}

// A loan is a request for an outer run's slot.
type loan struct {
	immediate bool          // the slot was free when asked for
	granted   chan struct{} // closed when the slot is this run's
	over      chan struct{} // closed when there is no loan, or no longer
	giveUp    context.CancelFunc
}

// borrow takes up an offer. With none, or a lender that is gone, the loan is simply over.
func borrow(ctx context.Context, offer string) *loan {
	ctx, cancel := context.WithCancel(ctx)
	l := &loan{granted: make(chan struct{}), over: make(chan struct{}), giveUp: cancel}
	address, key, _ := strings.Cut(offer, "/")
	conn, err := net.DialTimeout("tcp", address, lenderLimit)
	if err != nil {
		close(l.over)
		return l
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	readAnswer := func() byte {
		var answer [1]byte
		_, _ = conn.Read(answer[:])
		return answer[0]
	}
	// An offer can outlive its lender, and the port may be a silent stranger's by now.
	_ = conn.SetDeadline(time.Now().Add(lenderLimit))
	_, _ = io.WriteString(conn, key)
	first := readAnswer()
	_ = conn.SetDeadline(time.Time{})
	l.immediate = first == yours
	go func() {
		defer close(l.over)
		if l.immediate || (first == busy && readAnswer() == yours) {
			close(l.granted)
			readAnswer()
		}
	}()
	return l
}
