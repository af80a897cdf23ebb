// A ticket as a holder's tile, a row of the queue or the recent list, or a row among those of other pools.
import { instantiate, printable, setText } from "./dom.js";
import { askToEvict } from "./evict.js";
import { elapsed, live } from "./feed.js";
import { count, duration, ordinal } from "./format.js";
import { isViewer } from "./viewer.js";

/** @import { Entry, Pool } from "./api.js" */
/** @import { Parts, View } from "./dom.js" */

/** @typedef {{pool: Pool, ticket: Entry}} Located */

/**
 * A waiter's hint is the service's own sentence.
 * @type {Record<string, {text: string, hint?: string}>}
 */
const reasons = {
  pool_full: { text: "pool full" },
  model_full: { text: "model full" },
  user_cap: { text: "user at cap" },
  learned_limit: { text: "learned limit" },
  cooling_down: { text: "cooling down" },
  released: { text: "released", hint: "Its holder gave the slot back." },
  cancelled: { text: "cancelled", hint: "Its caller stopped waiting." },
  evicted: { text: "evicted", hint: "An admin ended it." },
  lapsed: { text: "lapsed", hint: "Its caller went away without releasing it." },
};

/**
 * @param {Pool} pool
 * @param {Entry[]} tickets
 * @returns {Located[]}
 */
export const locate = (pool, tickets) => tickets.map((ticket) => ({ pool, ticket }));

/** @param {Located} located */
export const standingOf = ({ pool, ticket }) => (ticket.position ? `${ordinal(ticket.position)} of ${count(pool.waiting)}` : "holding");

/**
 * For how long a ticket has held, or waited.
 * @param {Entry} ticket
 */
export const ageOf = (ticket) => duration((ticket.position ? ticket.waited_ms : ticket.held_ms) + elapsed());

export const holderView = () => ticketView("holder", (parts, { ticket }) => setText(parts.age, ageOf(ticket)));

export const waiterView = () =>
  ticketView("waiter", (parts, { pool, ticket }) => {
    const position = ticket.position ?? 0;
    setText(parts.position, count(position));
    setText(parts.age, ageOf(ticket));
    // A queue often has one reason from end to end, so its sentence is shown only where it changes.
    setText(parts.why, ticket.why === pool.queue[position - 2]?.why ? "" : (ticket.why ?? ""));
  });

export const finishedView = () =>
  ticketView("finished", (parts, { ticket }) => {
    const ran = ticket.held_ms ? `ran ${duration(ticket.held_ms)}` : "did not run";
    setText(parts.times, `waited ${duration(ticket.waited_ms)}, ${ran}`);
    setText(parts.age, `${duration((ticket.ago_ms ?? 0) + elapsed())} ago`);
  });

export const locatedView = () =>
  ticketView("located", (parts, { pool, ticket }) => {
    parts.root.classList.toggle("waits", Boolean(ticket.position));
    setText(parts.standing, standingOf({ pool, ticket }));
    setText(parts.pool, pool.name);
    setText(parts.why, ticket.why ?? "");
    setText(parts.age, ageOf(ticket));
  });

/**
 * Fills in what the forms have in common, and leaves the rest to `fill`.
 * @param {string} template
 * @param {(parts: Parts, located: Located) => void} fill
 * @returns {View<Located>}
 */
function ticketView(template, fill) {
  const parts = instantiate(template);
  return {
    root: parts.root,
    update({ pool, ticket }) {
      setText(parts.user, ticket.user);
      setText(parts.label, ticket.label || ticket.id);
      parts.root.style.setProperty("--hue", String(hueOf(ticket.user)));
      parts.root.classList.toggle("mine", isViewer(ticket.user));
      if (parts.model) setText(parts.model, ticket.model);
      if (parts.priority) {
        setText(parts.priority, ticket.priority ?? "");
        parts.priority.classList.toggle("high", ticket.priority === "high");
      }
      if (parts.reason && ticket.reason) {
        setText(parts.reason, reasons[ticket.reason]?.text ?? ticket.reason);
        parts.reason.title = printable(ticket.why ?? reasons[ticket.reason]?.hint ?? "");
        parts.reason.dataset.reason = ticket.reason;
      }
      if (parts.evict) {
        parts.evict.hidden = !live.me.admin;
        parts.evict.ariaLabel = printable(`Evict ${ticket.user}: ${ticket.label || ticket.id}`);
        parts.evict.onclick = () => askToEvict(pool.name, ticket);
      }
      fill(parts, { pool, ticket });
    },
  };
}

/** @type {Map<string, number>} */
const hues = new Map();

/**
 * A user's colour. Steps of the golden angle keep those of a small team far apart.
 * @param {string} user
 */
function hueOf(user) {
  if (!hues.has(user)) hues.set(user, (265 + hues.size * 137.5) % 360);
  return hues.get(user);
}
