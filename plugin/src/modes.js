// Decides which tickets call capsvc, and shares out the calls that may be parked there.

/** @import { Lease } from "./lease.js" */
/** @import { Pool } from "./pool.js" */

/**
 * How closely a ticket follows capsvc. A parked one always has a call open, so it learns of a
 * change at once, and its lease is cut if this process dies. A polled one is first in its queue
 * but does not park. A resting one only keeps its lease.
 * @typedef {"parked" | "polled" | "resting"} Mode
 */

/** opencode's runtime allows 256 fetches at once, and model requests need their share. */
export const MAX_PARKED = 32;

// Who parks first: each queue's first waiter, then the holders, then the other waiters by position.
const FIRST_WAITER = -1;
const HOLDER = 0;

/**
 * A lease that is left out makes no call for now.
 * @param {Lease[]} leases In queue order.
 * @returns {Map<Lease, Mode>}
 */
export function assignModes(leases) {
  // After an outage, a waiter must not get to a slot before capsvc has counted the work that went on without it.
  const adopting = new Set(leases.filter(({ ticket }) => ticket.state === "held" && !ticket.granted).map(({ ticket }) => ticket.pool));
  /** @type {Map<Lease, Mode>} */
  const modes = new Map();
  /** @type {Set<Pool>} */
  const entered = new Set();
  /** @type {Map<string, number>} */
  const lengths = new Map();
  const ranked = [];
  for (const lease of leases) {
    const { state, status, pool, model, userCap, begun, main, failure } = lease.ticket;
    if (state === "held") {
      ranked.push({ lease, rank: HOLDER });
    } else if (adopting.has(pool)) {
      continue;
    } else if (status) {
      // A ticket that its model's cap or its user's holds back delays no other, so each of these is a queue.
      const queue = [pool.service.url, pool.name, model, userCap].join("\n");
      const ahead = lengths.get(queue) ?? 0;
      lengths.set(queue, ahead + 1);
      ranked.push({ lease, rank: ahead || FIRST_WAITER });
    } else if (main || (begun && !failure)) {
      modes.set(lease, "polled");
    } else if (!entered.has(pool)) {
      // capsvc orders new work by its arrival, so a fan-out's first calls go one after another. In an outage one calls for all.
      entered.add(pool);
      modes.set(lease, "polled");
    }
  }
  ranked.sort((a, b) => a.rank - b.rank);
  ranked.forEach(({ lease, rank }, index) => modes.set(lease, index < MAX_PARKED ? "parked" : rank === FIRST_WAITER ? "polled" : "resting"));
  return modes;
}
