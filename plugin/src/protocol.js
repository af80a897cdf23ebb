// The bodies of acquire, renew and release. This is all that leaves the machine.
import { oneLine, send, TIMEOUT_MS } from "./call.js";

/** @import { Reply } from "./call.js" */
/** @import { Per } from "./service.js" */
/** @import { Throttle } from "./throttle.js" */
/** @import { Ticket } from "./ticket.js" */

/**
 * @typedef {object} Status Where a ticket stands, as capsvc says.
 * @property {"waiting" | "held" | "released" | "ended"} state
 * @property {string} [reason]
 * @property {string} [why] The reason for a wait, as a sentence.
 * @property {number} [position]
 * @property {number} [place]
 * @property {number} [lease_ms]
 * @property {boolean} [over]
 * @property {Per} [per]
 */

/** The HTTP status that each state must come with. @type {Record<string, number>} */
const CODES = { held: 200, waiting: 202, released: 410, ended: 410 };

/**
 * Acquires a waiter's ticket, or renews a holder's.
 * @param {Ticket} ticket
 * @param {number} waitMs How long the call may park.
 * @param {AbortSignal} signal
 * @returns {Promise<Reply<Status>>}
 */
export function sendTicket(ticket, waitMs, signal) {
  const { settings, label, userCap, priority, within, place } = ticket;
  return send(ticket.pool.service, {
    path: ticket.state === "held" ? "/v1/renew" : "/v1/acquire",
    body: {
      ...identify(ticket),
      user: oneLine(settings.user, 128),
      label: oneLine(label, 256),
      user_cap: userCap,
      priority: priority === "normal" ? undefined : priority,
      within,
      place,
      wait_ms: waitMs,
    },
    // A parked call that has gone silent is left while there is still time to renew.
    timeoutMs: waitMs ? waitMs + Math.min(TIMEOUT_MS, ticket.leaseMs / 6) : TIMEOUT_MS,
    signal,
    accepts: (code, body) => CODES[body?.state] === code,
  });
}

/**
 * @param {Ticket} ticket
 * @param {Throttle} [throttle]
 * @returns {Promise<Reply<Status>>}
 */
export function sendRelease(ticket, throttle) {
  return send(ticket.pool.service, {
    path: "/v1/release",
    body: { ...identify(ticket), ...(throttle && { throttled: true, retry_after_ms: throttle.retryAfterMs }) },
    timeoutMs: TIMEOUT_MS,
    accepts: (code, body) => code === 200 && CODES[body?.state] === 410,
  });
}

/** @param {Ticket} ticket */
function identify({ pool, id, model }) {
  return { pool: oneLine(pool.name, 128), id, model: oneLine(model, 256) };
}
