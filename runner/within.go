package runner

import (
	"net/url"
	"os"
	"strings"

	"capsvc/wire"
)

// A run inside another on the same pool cannot simply queue: the outer one holds a slot and
// waits for it. Nor may it simply go ahead, or a fan-out would escape the cap. So it names the
// outer ticket as its Within, and the service lends that slot to one such ticket at a time.
//
// withinVariable has the innermost holder of each pool, as in a URL's query: zai=ID&other=ID2.
// The plugin reads it too.
const withinVariable = "CAPSVC_WITHIN"

func lenders() url.Values {
	byPool, _ := url.ParseQuery(strings.TrimSpace(os.Getenv(withinVariable))) // It keeps what it can read.
	return byPool
}

// lender returns the id of the holder in pool that this process runs under, if any.
func lender(pool string) string { return lenders().Get(strings.ToLower(pool)) }

// lend returns the variable that offers this ticket's slot to the command.
func lend(ticket wire.Ticket) string {
	byPool := lenders()
	byPool.Set(strings.ToLower(ticket.Pool), ticket.ID)
	return withinVariable + "=" + byPool.Encode()
}
