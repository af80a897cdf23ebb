// Shares out the calls that may be parked at capsvc.

/** @import { Lease } from "./lease.js" */

/**
 * How closely a ticket follows capsvc. A parked one always has a call open, so it
 * learns of a change at once and its lease is cut if this process dies. A polled one is first in its queue
 * but has no room to park. A resting one only keeps its lease.
 * @typedef {"parked" | "polled" | "resting"} Mode
 */

/** opencode's runtime allows 256 requests at once, and model requests need their share. */
export const MAX_PARKED = 32;

/**
 * Ranks the leases that should talk to capsvc: holders, then each pool's oldest waiters.
 * @param {Lease[]} leases In sequence.
 * @returns {Map<Lease, Mode>}
 */
export function assignModes(leases) {
  /** @type {Map<string, number>} */
  const ahead = new Map();
  /** @type {Map<string, Lease>} */
  const entering = new Map();
  const uncounted = new Set(leases.filter(({ ticket }) => ticket.uncounted).map(({ ticket }) => ticket.queue));
  const ranked = leases.flatMap((lease) => {
    const { state, status, queue, model } = lease.ticket;
    if (state === "held") return { lease, rank: -1 };
    // After an outage, a waiter must not get to a slot before the work that is already running.
    if (uncounted.has(queue)) return [];
    if (!status) {
      // A place is an arrival time, so a pool's new tickets go one after another.
      if (!entering.has(queue)) entering.set(queue, lease);
      return [];
    }
    // A model at its cap delays no other, so each model has its own front.
    const rank = ahead.get(queue + model) ?? 0;
    ahead.set(queue + model, rank + 1);
    return { lease, rank };
  });
  ranked.sort((a, b) => a.rank - b.rank);
  const modes = new Map(ranked.map(({ lease, rank }, index) => [lease, modeAt(index, rank)]));
  for (const lease of entering.values()) modes.set(lease, "polled");
  return modes;
}

/**
 * @param {number} index
 * @param {number} rank
 * @returns {Mode}
 */
function modeAt(index, rank) {
  if (index < MAX_PARKED) return "parked";
  return rank === 0 ? "polled" : "resting";
}
