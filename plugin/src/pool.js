// What this process knows of one pool at one capsvc. An outage belongs to the pool and not to
// a ticket, so a subagent that starts in the middle of one does not count it from the beginning.

/** @import { Per, Service } from "./service.js" */

/** After so long without a call, an outage may well have ended unseen. */
const FORGET_MS = 300_000;

export class Pool {
  /**
   * Set while calls get no answer. `allowance` is how many slots this process had when the outage began.
   * @type {{firstAt: number, lastAt: number, allowance?: number} | undefined}
   */
  outage;
  #answeredAt = -Infinity;

  /**
   * @param {Service} service
   * @param {string} name
   * @param {Per} per
   */
  constructor(service, name, per) {
    this.service = service;
    this.name = name;
    this.per = per;
  }

  /** From the first failed call to the latest, or 0. */
  get outageMs() {
    return this.outage ? this.outage.lastAt - this.outage.firstAt : 0;
  }

  /** One failed call and a stall of this process are not enough: calls must have kept failing. @param {number} ms */
  isAway(ms) {
    return this.outage !== undefined && performance.now() - this.outage.firstAt >= ms && this.outageMs >= ms / 2;
  }

  noteAnswer() {
    this.#answeredAt = performance.now();
    this.outage = this.service.failingSince = undefined;
  }

  /** @param {number} dueAt When the answer should have come. */
  noteFailure(dueAt) {
    const now = performance.now();
    // One dead connection is no outage while calls on others are answered.
    this.service.failingSince ??= Math.max(dueAt, this.#answeredAt);
    if (this.outage && now - this.outage.lastAt < FORGET_MS) this.outage.lastAt = now;
    else this.outage = { firstAt: this.service.failingSince, lastAt: now };
  }
}
