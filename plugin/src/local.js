// The grants that this process makes by itself: all of them with no url, and a few in an outage.

/** @import { Ticket } from "./ticket.js" */

/**
 * @typedef {object} OutageTimes How long an outage lasts before...
 * @property {number} awayMs main sessions go on, and a request pool goes on with the slots it held.
 * @property {number} fallBackMs `whenUnreachable: "local"` applies.
 */

export const DEFAULT_MAX = 2;

/**
 * Grants, in order, the waiters that capsvc cannot answer for.
 * @param {Ticket[]} tickets In queue order.
 * @param {Ticket[]} releasing Finished tickets that capsvc may still count.
 * @param {OutageTimes} times
 */
export function grantLocally(tickets, releasing, { awayMs, fallBackMs }) {
  const holders = tickets.filter((ticket) => ticket.state === "held");
  const isAway = (/** @type {Ticket} */ { pool }) => pool.isAway(awayMs);
  const known = [...holders, ...releasing];
  for (const { pool } of known.filter(isAway)) {
    if (pool.outage) pool.outage.allowance ??= known.filter((ticket) => ticket.pool === pool && ticket.granted && !ticket.over).length;
  }

  /** Whether the slots that this process held in a request pool have room for it. @param {Ticket} ticket */
  const fitsAllowance = ({ pool, userCap = Infinity }) =>
    pool.per === "request" && holders.filter((holder) => holder.pool === pool).length < Math.min(pool.outage?.allowance ?? 0, userCap);

  let position = 0;
  for (const ticket of tickets) {
    const { url, fallBack, max = DEFAULT_MAX } = ticket.settings;
    if (ticket.state !== "waiting" || (url && !ticket.cutOff)) continue;
    // The cap of `max` is over all providers.
    const held = holders.filter((holder) => holder.settings.url === url).length;
    const underMax = held < max && (!url || (fallBack && ticket.pool.outageMs >= fallBackMs));
    if (underMax || (isAway(ticket) && (ticket.main || fitsAllowance(ticket)))) {
      ticket.update({ state: "held", checkedAt: Date.now() });
      holders.push(ticket);
    } else if (!url) {
      ticket.update({ status: { state: "waiting", position: ++position, why: `${held} of ${max} slots of this process in use` } });
    }
  }
}
