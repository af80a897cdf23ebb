// A ticket as a holder's tile, a row of the queue, or a row of the recent list.
import { instantiate, setText } from "./dom.js";
import { count, duration } from "./format.js";

/** @import { Entry, Me } from "./api.js" */
/** @import { Parts, View } from "./dom.js" */

/**
 * @typedef {object} Context
 * @property {() => Me} me
 * @property {() => number} elapsed Milliseconds since the snapshot that ages are taken from.
 * @property {(ticket: Entry) => void} askToEvict
 */

/**
 * A queue often has one reason from end to end, so its sentence is shown only where it changes.
 * @typedef {Entry & {repeatsWhy: boolean}} Waiter
 */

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

/** @type {(context: Context) => View<Entry>} */
export const holderView = (context) =>
  ticketView("holder", context, (parts, ticket) => {
    setText(parts.label, ticket.label || ticket.id);
    setText(parts.model, ticket.model);
    setText(parts.age, duration(ticket.held_ms + context.elapsed()));
  });

/** @type {(context: Context) => View<Waiter>} */
export const waiterView = (context) =>
  ticketView("waiter", context, (parts, ticket) => {
    setText(parts.position, count(ticket.position ?? 0));
    setText(parts.label, [ticket.label || ticket.id, ticket.model].filter(Boolean).join(" · "));
    setText(parts.age, duration(ticket.waited_ms + context.elapsed()));
    setText(parts.why, ticket.repeatsWhy ? "" : (ticket.why ?? ""));
  });

/** @type {(context: Context) => View<Entry>} */
export const finishedView = (context) =>
  ticketView("finished", context, (parts, ticket) => {
    const ran = ticket.held_ms ? `ran ${duration(ticket.held_ms)}` : "did not run";
    setText(parts.label, `waited ${duration(ticket.waited_ms)}, ${ran} · ${ticket.label || ticket.id}`);
    setText(parts.age, `${duration((ticket.ago_ms ?? 0) + context.elapsed())} ago`);
  });

/**
 * Fills in what all three forms have, and leaves the rest to `fill`.
 * @template {Entry} T
 * @param {string} template
 * @param {Context} context
 * @param {(parts: Parts, ticket: T) => void} fill
 * @returns {View<T>}
 */
function ticketView(template, context, fill) {
  const parts = instantiate(template);
  return {
    root: parts.root,
    update(ticket) {
      const me = context.me();
      setText(parts.user, ticket.user);
      parts.root.style.setProperty("--hue", String(hueOf(ticket.user)));
      parts.root.classList.toggle("mine", ticket.user === me.user);
      if (parts.priority) {
        setText(parts.priority, ticket.priority ?? "");
        parts.priority.dataset.priority = ticket.priority ?? "";
      }
      if (parts.reason && ticket.reason) {
        setText(parts.reason, reasons[ticket.reason]?.text ?? ticket.reason);
        parts.reason.title = ticket.why ?? reasons[ticket.reason]?.hint ?? "";
        parts.reason.dataset.reason = ticket.reason;
      }
      if (parts.evict) {
        parts.evict.hidden = !me.admin;
        parts.evict.ariaLabel = `Evict ${ticket.user}: ${ticket.label || ticket.id}`;
        parts.evict.onclick = () => context.askToEvict(ticket);
      }
      fill(parts, ticket);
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
