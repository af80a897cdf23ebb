// Shares out the requests that may be parked at capsvc.

/** @import { Lease } from "./lease.js" */

/**
 * How closely a ticket follows capsvc. A parked one always has a request open, so it
 * hears at once and its lease is cut if this process dies. A polled one is next in line
 * but has no room to park. A resting one only keeps its lease.
 * @typedef {"parked" | "polled" | "resting"} Role
 */

/** opencode's runtime allows 256 requests at once, and model requests need their share. */
export const MOST_PARKED = 32;

/**
 * Ranks the leases that should talk to capsvc: holders, then each pool's oldest waiters.
 * @param {Lease[]} leases In the order of their turns.
 * @returns {Map<Lease, Role>}
 */
export function assignRoles(leases) {
  /** @type {Map<string, number>} */
  const ahead = new Map();
  /** @type {Map<string, Lease>} */
  const entering = new Map();
  const uncounted = new Set(leases.filter(({ ticket }) => ticket.uncounted).map(({ ticket }) => ticket.line));
  const ranked = leases.flatMap((lease) => {
    const { state, status, line, model } = lease.ticket;
    if (state === "held") return { lease, rank: -1 };
    // After an outage, a waiter must not get to a slot before the work that is already running.
    if (uncounted.has(line)) return [];
    if (!status) {
      // A place is an arrival time, so a pool's new tickets go one after another.
      if (!entering.has(line)) entering.set(line, lease);
      return [];
    }
    // A model at its cap delays no other, so each model has its own front.
    const rank = ahead.get(line + model) ?? 0;
    ahead.set(line + model, rank + 1);
    return { lease, rank };
  });
  ranked.sort((a, b) => a.rank - b.rank);
  const roles = new Map(ranked.map(({ lease, rank }, index) => [lease, roleAt(index, rank)]));
  for (const lease of entering.values()) roles.set(lease, "polled");
  return roles;
}

/**
 * @param {number} index
 * @param {number} rank
 * @returns {Role}
 */
function roleAt(index, rank) {
  if (index < MOST_PARKED) return "parked";
  return rank === 0 ? "polled" : "resting";
}
