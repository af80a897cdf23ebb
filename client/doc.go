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
// "held" is good for one lease, counted from when its call was sent. A holder keeps one
// renew parked for a third of the lease after another. That is also how it learns of an
// eviction at once, and how the service learns at once that this process has died.
//
// # Failures
//
// A waiter starts only on an explicit grant. It asks again every second in an outage or at
// a limit, and fails on a refusal. A holder is stopped only by the end of its ticket. Through
// every failure it carries on and keeps renewing, and if its lease has lapsed meanwhile,
// the service adopts it, even above the cap.
package client
