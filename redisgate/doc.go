// Package redisgate shares capped pools of slots between processes, through Redis.
//
// A pool is one provider's slots, and a ticket asks for one of them:
//
//	Acquire ──> waiting ──grant──> held ──Release──> released (marker)
//	               │       Renew ──^ │
//	               ├─────────────────┴─Evict, or Release of a waiter──> ended (marker)
//	               └─────────────────┴─the lease lapses──> gone, with no marker
//
// # Rules
//
// scripts.lua, with its parts in lua/, makes every state change, and alone decides who gets a slot.
//
//  1. A ticket is granted only while its pool, its model and its user are each under
//     their cap, its model is under its learned limit and not cooling down, and the
//     pool's rate allows it. One user's tickets go strictly in order if they have one
//     model and priority, and either all bring a user cap or none does.
//  2. Of the tickets so allowed, the highest priority goes first, then the earliest place,
//     then the first to arrive. Under the fair order, two things come between priority and
//     place: the user holding fewest, then the one served longest ago. No slot stays free
//     while a ticket could take it.
//  3. Every call is safe to repeat. A marker refuses a late Acquire or Renew.
//  4. Time is Redis's. Acquire and Renew restart a lease; a grant does not.
//  5. A caller that hangs up while parked has its lease cut to the grace, unless a
//     newer call for that ticket has come or another is still parked.
//     A draining Gate cuts nothing.
//  6. Renew adopts an unknown or waiting ticket, even above the caps: that work is running.
//  7. A pool that may have forgotten holders grants nothing until clients have been getting
//     through to it for the length of the recovery pause.
//  8. Lowering a cap stops nobody. Raising it grants at once. Where the flags of live
//     replicas disagree, the lower limit holds.
//  9. A holder lends its slot to one ticket within it at a time, which inherits the slot
//     if the holder finishes first.
//
// lua/learning.lua has the rule for the learned limit, and journal.go says how usage is kept.
//
// # Failures
//
// Any replica answers any call. Each pool has one goroutine, which sends all the calls
// that are waiting for it in one execution of the script, and sweeps when there are none.
// Parked calls hold no Redis connection. They are woken by the script's reply, or by
// another replica's pub/sub message. Messages are numbered, and a sweep notices a missing one.
//
// When Redis does not answer, every call of that pool fails, parked ones too, and its
// outcome is unknown: repeat it. When Redis has lost a key, has a new replication id, or
// has gone back to before what a replica saw, the script begins a new epoch with rule 7's
// pause. Parked calls then register again with their places, and replicas restore the
// stored settings. A holder that lapses during or just after a time in which no client
// got through starts the pause too.
package redisgate
