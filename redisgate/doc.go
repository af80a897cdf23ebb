// Package redisgate shares capped pools of slots between processes, through Redis.
//
// A pool is one provider's slots, and a ticket asks for one slot:
//
//	Acquire ──> waiting ──grant──> held ──Release──> released (marker)
//	               │       Renew ──^ │
//	               ├─────────────────┴─Evict, or Release of a waiter──> ended (marker)
//	               └─────────────────┴─the lease lapses──> gone, with no marker
//
// # Rules
//
// scripts.lua makes every state change, and alone decides who gets a slot.
//
//  1. A ticket is granted only while its pool, its model and its user are each under
//     their cap. One user's tickets for one model go strictly in order.
//  2. Of the tickets so allowed, the earliest place goes first, then the first to
//     arrive. Under the fair order, the user holding fewest comes before that, and
//     then the one served longest ago. No slot stays free while a ticket could take it.
//  3. Every call is safe to repeat. A marker refuses a late Acquire or Renew.
//  4. Time is Redis's. Acquire and Renew restart a lease; a grant does not.
//  5. A caller that hangs up while parked has its lease cut to the grace, unless a
//     newer call for that ticket has come or another is still parked.
//     A draining Gate cuts nothing.
//  6. Renew adopts an unknown or waiting ticket, even above the caps: that work is running.
//  7. A pool that may have forgotten holders grants nothing while they are adopted.
//  8. Lowering a cap stops nobody. Raising it grants at once.
//
// # Failures
//
// A Gate keeps nothing that matters, so any replica answers any call. Each pool has
// one goroutine, which sends all the calls that are waiting for it in one execution of the script,
// and sweeps when there are none. Parked calls hold no Redis connection. They are woken
// by the script's reply, or by another replica's pub/sub message. Messages are numbered,
// and the sweep notices a missing one.
//
// When Redis does not answer, every call of that pool fails, parked ones too, and its
// outcome is unknown: repeat it. When Redis has lost a key, has a new replication id, or
// went unswept while it had tickets, the script begins a new epoch with rule 7's pause,
// and parked calls register again with their places.
package redisgate
