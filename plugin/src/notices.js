// Shows a project's waits: one notice for all its waiters, and none when the same work waits again.
import { byQueueOrder } from "./ticket.js";
import { TOAST_MS } from "./toast.js";
import { unreachable, waiting } from "./wording.js";

/** @import { Ticket } from "./ticket.js" */
/** @import { Level } from "./toast.js" */

/** @typedef {{momentMs: number, outageMs: number, remindMs: number}} NoticeDelays */

const LOOK_MS = 250;

export class Notices {
  /** Each with the work that it is for. @type {Map<Ticket, object>} */
  #waiters = new Map();
  /** Work whose wait a notice has covered. @type {WeakSet<object>} */
  #covered = new WeakSet();
  /** @type {NodeJS.Timeout | undefined} */
  #timer;
  /** When each topic may come up again. @type {Map<string, number>} */
  #quietUntil = new Map();
  #show;
  #delays;

  /**
   * @param {(level: Level, message: string) => void} show
   * @param {NoticeDelays} delays
   */
  constructor(show, delays) {
    this.#show = show;
    this.#delays = delays;
  }

  /**
   * Follows a ticket for as long as it waits.
   * @param {Ticket} ticket
   * @param {object} work
   */
  watch(ticket, work) {
    this.#waiters.set(ticket, work);
    void ticket.until(() => ticket.state === "held").then(() => {
      this.#waiters.delete(ticket);
      if (ticket.state === "held" && ticket.cutOff) this.#sayOutage(ticket);
    });
    this.#timer ??= setInterval(() => this.#look(), LOOK_MS).unref();
  }

  /**
   * Shows a message, unless one on the same topic is recent.
   * @param {string} topic
   * @param {Level} level
   * @param {string} message
   */
  say(topic, level, message, quietMs = TOAST_MS) {
    const now = performance.now();
    if (now < (this.#quietUntil.get(topic) ?? 0)) return;
    this.#quietUntil.set(topic, now + quietMs);
    this.#show(level, message);
  }

  #look() {
    const { momentMs, outageMs, remindMs } = this.#delays;
    if (!this.#waiters.size) {
      clearInterval(this.#timer);
      this.#timer = undefined;
      return;
    }
    const waiters = [...this.#waiters.keys()].sort(byQueueOrder);
    const cutOff = waiters.find((ticket) => ticket.cutOff && ticket.pool.outageMs >= outageMs);
    if (cutOff) return this.#sayOutage(cutOff);
    const explained = waiters.filter(({ status, failure }) => (failure ? failure.kind === "limit" : status));
    const isDue = (/** @type {Ticket} */ ticket) =>
      performance.now() - ticket.createdAt >= (this.#covered.has(this.#waiters.get(ticket) ?? ticket) ? remindMs : momentMs);
    if (!explained.some(isDue)) return;
    this.say("wait", "info", waiting(explained[0], waiters.length - 1), remindMs);
    for (const work of this.#waiters.values()) this.#covered.add(work);
  }

  /** @param {Ticket} ticket */
  #sayOutage(ticket) {
    this.say("outage", "warn", unreachable(ticket), this.#delays.remindMs);
  }
}
