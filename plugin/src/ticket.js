// A request for one slot, as this process knows it.
import { randomUUID } from "node:crypto";

/** @import { Settings } from "./options.js" */
/** @import { Failure, Status } from "./service.js" */

/**
 * @typedef {object} TicketFields
 * @property {Settings} settings
 * @property {string} pool
 * @property {string} model
 * @property {string} label
 * @property {number} sequence Its order among this process's tickets.
 * @property {number} [place] Its order in capsvc.
 *
 * @typedef {Failure & {first: number, last: number}} Trouble
 *
 * @typedef {object} Loss Why a ticket finished without being released.
 * @property {Failure["kind"] | "evicted" | "cancelled"} kind
 * @property {string} [detail]
 */

export class Ticket {
  id = randomUUID();
  createdAt = performance.now();
  /** @type {"waiting" | "held" | "finished"} */
  state = "waiting";
  /** capsvc's last word on it. @type {Status | undefined} */
  status;
  /** Why a waiter's pool gives no answer, and the first and last time it did not. @type {Trouble | undefined} */
  trouble;
  /** @type {Loss | undefined} */
  loss;
  /** Set while a holder must queue again before its next model request. */
  over = false;
  /** When its lease was last checked, on the wall clock, which also runs while the machine sleeps. */
  checkedAt = Date.now();
  /** @type {Set<() => void>} */
  #watchers = new Set();

  /** @param {TicketFields} fields */
  constructor({ settings, pool, model, label, sequence, place }) {
    this.settings = settings;
    this.pool = pool;
    this.model = model;
    this.label = label;
    this.sequence = sequence;
    this.place = place;
    /** Names the queue that it waits in: one for each service, token and pool. */
    this.queue = JSON.stringify([settings.url, settings.token, pool]);
  }

  get leaseMs() {
    return this.status?.lease_ms || 30_000;
  }

  /** Whether the process was suspended for so long that the slot may be someone else's. */
  get stale() {
    return Boolean(this.settings.url) && Date.now() - this.checkedAt > this.leaseMs;
  }

  /** Whether it has its place in the queue, or has tried for one in vain. */
  get queued() {
    return !this.settings.url || this.state !== "waiting" || Boolean(this.status ?? this.trouble);
  }

  /** Whether it was granted in this process, and capsvc has yet to count it. */
  get uncounted() {
    return this.state === "held" && this.status?.state !== "held";
  }

  /** How long a waiter has been cut off. Only failed calls add to it, so time spent suspended does not. */
  get outageMs() {
    return this.trouble?.kind === "outage" ? this.trouble.last - this.trouble.first : 0;
  }

  /**
   * Resolves once `test` holds, or the ticket has finished.
   * @param {() => boolean} test
   * @returns {Promise<void>}
   */
  until(test) {
    return new Promise((resolve) => {
      const watcher = () => {
        if (this.state !== "finished" && !test()) return;
        this.#watchers.delete(watcher);
        resolve();
      };
      this.#watchers.add(watcher);
      watcher();
    });
  }

  /** @param {Partial<Pick<Ticket, "state" | "status" | "trouble" | "loss" | "over" | "place" | "checkedAt">>} change */
  update(change) {
    if (this.state === "finished") return;
    Object.assign(this, change);
    for (const watcher of this.#watchers) watcher();
  }
}
