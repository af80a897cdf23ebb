// Tells a project's user about waits: one notice for all its waiters, not one each.
import { TOAST_MS } from "./toast.js";
import { unreachable, waiting } from "./wording.js";

/** @import { Ticket } from "./ticket.js" */
/** @import { Level } from "./toast.js" */

/** @typedef {{momentMs: number, outageMs: number, remindMs: number}} NoticeDelays */

const LOOK_MS = 250;

export class Notices {
  /** @type {Set<Ticket>} */
  #waiters = new Set();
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

  /** Follows a ticket for as long as it waits. @param {Ticket} ticket */
  watch(ticket) {
    this.#waiters.add(ticket);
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
    for (const ticket of this.#waiters) if (ticket.state !== "waiting") this.#waiters.delete(ticket);
    if (!this.#waiters.size) return this.#rest();
    const waiters = [...this.#waiters].sort((a, b) => a.sequence - b.sequence);
    const cutOff = waiters.find((ticket) => ticket.outageMs >= outageMs);
    if (cutOff) return this.say("outage", "warn", unreachable(cutOff), remindMs);
    const front = waiters.find(
      ({ createdAt, status, trouble }) =>
        performance.now() - createdAt >= momentMs && (trouble ? trouble.kind === "limit" : status),
    );
    if (front) this.say("wait", "info", waiting(front, waiters.length - 1), remindMs);
  }

  /** The next wait gets a notice of its own. */
  #rest() {
    clearInterval(this.#timer);
    this.#timer = undefined;
    this.#quietUntil.delete("wait");
    this.#quietUntil.delete("outage");
  }
}
