// Gives one finished ticket back to capsvc.
import { isRefusal } from "./call.js";
import { RETRY_MS } from "./lease.js";
import { sendRelease } from "./protocol.js";

/** @import { Lease } from "./lease.js" */
/** @import { Status } from "./protocol.js" */
/** @import { Throttle } from "./throttle.js" */

export class Release {
  sending = false;
  dueAt = -Infinity;
  /** @type {(status?: Status) => void} */
  #resolve = () => {};
  /** Gives capsvc's answer, or nothing if none came before the lease ran out anyway. @type {Promise<Status | undefined>} */
  done = new Promise((resolve) => (this.#resolve = resolve));
  #lease;
  #throttle;
  #giveUpAt;

  /**
   * @param {Lease} lease
   * @param {Throttle} [throttle]
   */
  constructor(lease, throttle) {
    this.ticket = lease.ticket;
    this.#lease = lease;
    this.#throttle = throttle;
    this.#giveUpAt = performance.now() + this.ticket.leaseMs;
  }

  /** Makes one try. The ticket's parked call is left for capsvc to answer, which keeps its connection for the next ticket. */
  async send() {
    this.sending = true;
    this.dueAt = performance.now() + RETRY_MS;
    const reply = await sendRelease(this.ticket, this.#throttle);
    if (reply.failure) this.#lease.hangUp();
    if (!reply.failure || isRefusal(reply.failure) || this.dueAt > this.#giveUpAt) this.#resolve(reply.answer);
    else this.sending = false;
    return reply;
  }
}
