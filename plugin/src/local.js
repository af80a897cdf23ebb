// The cap inside this process: all there is with no url, and the fallback in an outage.

/** @import { Ticket } from "./ticket.js" */

export const DEFAULT_MAX = 2;

/**
 * Grants, in order, the waiters that capsvc cannot answer for. The cap is over all providers.
 * @param {Ticket[]} tickets In sequence.
 * @param {number} fallBackMs How long an outage lasts before the fallback applies.
 */
export function grantLocally(tickets, fallBackMs) {
  const holders = tickets.filter((ticket) => ticket.state === "held");
  let position = 0;
  for (const ticket of tickets) {
    const { url, fallBack, max = DEFAULT_MAX } = ticket.settings;
    if (ticket.state !== "waiting" || (url && !(fallBack && ticket.outageMs >= fallBackMs))) continue;
    const held = holders.filter((holder) => holder.settings.url === url).length;
    if (held < max) {
      ticket.update({ state: "held", trouble: undefined, checkedAt: Date.now() });
      holders.push(ticket);
    } else if (!url) {
      ticket.update({ status: { state: "waiting", reason: "local", position: ++position, held, cap: max } });
    }
  }
}
