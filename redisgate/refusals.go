package redisgate

import (
	"fmt"
	"strings"

	"capsvc/wire"
)

var errClosed = wire.Errorf(wire.RedisUnreachable, "this replica is shutting down; try again")

// refusal words the script's refusal for the caller, if the answer is one.
func (c *Config) refusal(answer string) error {
	why, refused := strings.CutPrefix(answer, "refused\t")
	if !refused {
		return nil
	}
	switch why {
	case "owner":
		return wire.Errorf(wire.Forbidden, "that ticket is another user's; use an id of your own, or an admin's token")
	case "redis_full":
		return wire.Errorf(wire.RedisFull, "Redis is out of memory, so no new ticket is taken; free some or raise its maxmemory")
	case "pool_tickets":
		return wire.Errorf(wire.Limit, "this pool has its limit of %d tickets; wait for some to finish, or raise --max-tickets", c.MaxTickets)
	case "user_tickets":
		return wire.Errorf(wire.Limit, "this user has the limit of %d tickets in the pool; wait for some to finish, or raise --max-user-tickets", c.MaxUserTickets)
	case "tickets":
		return wire.Errorf(wire.Conflict, "this pool has tickets; let them finish, or evict them, and try again")
	case "models":
		return wire.Errorf(wire.Limit, "a pool stores at most 100 model caps; set some back to default, or split the pool")
	}
	return fmt.Errorf("%w: the unknown refusal %q", errUnexpectedReply, why)
}
