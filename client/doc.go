// Package client holds slots in a capsvc service, and calls the rest of its HTTP API.
//
// [Client.Hold] takes a ticket through its whole life, and is what most programs need.
// The methods that are named after a route make one call and do not retry.
//
//	Hold ──> waiting ──grant──> held <── Adopt
//	            │                 │
//	            │                 ├──Release, or the context ends──> released
//	            ├─────────────────┴──eviction──> EndedError
//	            └──a refusal, MaxOutage, or the context ends──> WaitError
//
// # How long a grant may be trusted
//
// The service restarts a lease when a call arrives, not when it answers. So an answer of
// "held" is good for one lease, counted from when its call was sent, by the wall clock or the
// monotonic one, whichever has gone further. Hold returns on a grant only while a third of
// that is left, and otherwise asks again. So a process that was suspended, or whose machine
// slept, never starts on a slot that has gone to another.
//
// A holder then keeps one renew after another parked, each for a third of the lease. That is
// how it learns of an eviction at once. It is also how the service learns that this process
// has died: when a parked call's connection closes, the lease is cut to the grace.
//
// # Failures
//
// A waiter starts only on an explicit grant. It asks again every second in an outage or at
// a limit, and fails on a refusal. A holder is stopped only by the end of its ticket. Through
// every failure it carries on and tries four times a second, and if its lease has lapsed
// meanwhile, the service adopts it, even above the cap. After a call that had no answer in
// time, all later calls use new connections.
package client
