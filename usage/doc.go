// Package usage adds up how a pool was used: grants, waits, refusals by the provider, and the
// time for which slots were held, for the pool and for each user. It knows no Redis.
//
// A period is a minute, five minutes, an hour or a day. Whatever happens is added to all four that it
// falls in, so a month's users are in a few dozen of them. A [Sheet] collects additions, and
// [Summarize] reports on a [Window]. All times are Unix milliseconds, and days are UTC's.
//
// # What is stored
//
// A pool's periods are fields of one map. Each length has a fixed number of places, which it uses
// in rotation, so the map is bounded and nothing has to expire. A period has two fields:
//
//	minute:PLACE        {"start": MS, "value": totals}
//	minute:PLACE:users  {"start": MS, "value": {NAME: [grants, held ms, waited ms]}}
//
// and likewise for five, hour and day. A value is JSON, compressed with Zstandard.
package usage
