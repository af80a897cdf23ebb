package client

import (
	"net/url"
	"os"
	"strings"

	"capsvc/wire"
)

// Where a Within travels. The plugin reads the variable too, and sends the header.
const (
	WithinVariable = "CAPSVC_WITHIN"   // from a run to its command
	WithinHeader   = "X-Capsvc-Within" // on a request to a model
)

// A Within names the innermost holder of each pool, as in a URL's query: zai=ID&other=ID2.
//
// Work inside a holder on the same pool cannot simply queue: the holder has a slot and waits
// for it. Nor may it simply go ahead, or a fan-out would escape the cap. So its ticket names
// the holder, and the service lends that slot to one such ticket at a time.
type Within string

// InheritedWithin names the holders that this process runs under.
func InheritedWithin() Within { return Within(os.Getenv(WithinVariable)) }

// Resolved names each holder by its pool, in place of any alias.
func (w Within) Resolved(pools wire.Directory) Within {
	resolved := url.Values{}
	for name, ids := range w.byPool() {
		resolved[pools.PoolFor(name)] = ids
	}
	return Within(resolved.Encode())
}

// Lender returns the id of the holder in pool, if any.
func (w Within) Lender(pool string) string { return w.byPool().Get(wire.FoldName(pool)) }

// With offers a held ticket's slot too, in place of any outer one in its pool.
func (w Within) With(ticket wire.Ticket) Within {
	byPool := w.byPool()
	byPool.Set(wire.FoldName(ticket.Pool), ticket.ID)
	return Within(byPool.Encode())
}

func (w Within) byPool() url.Values {
	byPool, _ := url.ParseQuery(strings.TrimSpace(string(w))) // It keeps what it can read.
	return byPool
}
