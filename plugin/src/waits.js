// Keeps a project's waits in view: one notice for all its waiters, for as long as any of them waits.
import { byQueueOrder } from "./ticket.js";
import { unreachable, waiting, waitingInBrief } from "./wording.js";

/** @import { Notice } from "./banner.js" */
/** @import { Notices } from "./notices.js" */
/** @import { Ticket } from "./ticket.js" */
/** @import { TIMES } from "./times.js" */
/** @import { TitleMarks } from "./titles.js" */

/** @typedef {{work: object, root: string}} Waiting Whom a ticket is for: its work, and that work's main session. */

const LOOK_MS = 250;

export class Waits {
  /** @type {Map<Ticket, Waiting>} */
  #waiters = new Map();
  /** Work whose wait a notice has covered. @type {WeakSet<object>} */
  #covered = new WeakSet();
  /** When the wait that is in view began. @type {number | undefined} */
  #since;
  /** @type {NodeJS.Timeout | undefined} */
  #timer;
  #notices;
  #titles;
  #times;

  /**
   * @param {Notices} notices
   * @param {TitleMarks} titles
   * @param {typeof TIMES} times
   */
  constructor(notices, titles, times) {
    this.#notices = notices;
    this.#titles = titles;
    this.#times = times;
  }

  /**
   * Follows a ticket for as long as it waits.
   * @param {Ticket} ticket
   * @param {Waiting} waiting
   */
  watch(ticket, waiting) {
    this.#waiters.set(ticket, waiting);
    void ticket.until(() => ticket.state === "held").then(() => {
      this.#waiters.delete(ticket);
      if (ticket.state === "held" && ticket.cutOff) this.#notices.say("outage", "warn", unreachable(ticket), this.#times.remindMs);
    });
    this.#timer ??= setInterval(() => this.#look(), LOOK_MS).unref();
  }

  #look() {
    if (!this.#waiters.size) return this.#end();
    const { momentMs, againMs, outageMs, remindMs } = this.#times;
    const waiters = [...this.#waiters.keys()].sort(byQueueOrder);
    const cutOff = waiters.filter((ticket) => ticket.cutOff && ticket.pool.outageMs >= outageMs);
    const explained = waiters.filter(({ status, failure }) => (failure ? failure.kind === "limit" : status));
    if (cutOff.length) {
      const notice = { level: /** @type {const} */ ("warn"), message: unreachable(cutOff[0]) };
      this.#notices.write("outage", notice, remindMs);
      this.#keepInView(notice, cutOff);
      // These would say the same beside it.
      for (const topic of ["outage", "greeting"]) this.#notices.banner.remove(topic);
    } else if (explained.length) {
      const notice = { level: /** @type {const} */ ("info"), message: waiting(explained[0], waiters.length - 1) };
      const mustWrite = this.#anyHasWaited(explained, momentMs, remindMs);
      if (this.#since !== undefined || mustWrite || this.#anyHasWaited(explained, momentMs, againMs)) this.#keepInView(notice, explained);
      if (!mustWrite) return;
      this.#notices.write("wait", notice, remindMs);
      for (const { work } of this.#waiters.values()) this.#covered.add(work);
    }
  }

  /**
   * In a request pool the same work waits between all its requests, which must not bring a notice each time.
   * @param {Ticket[]} tickets
   * @param {number} firstMs How long counts for work that no notice has covered yet.
   * @param {number} againMs How long counts for other work.
   */
  #anyHasWaited(tickets, firstMs, againMs) {
    return tickets.some((ticket) => performance.now() - ticket.createdAt >= (this.#covered.has(this.#waiting(ticket).work) ? againMs : firstMs));
  }

  /**
   * @param {Notice} notice
   * @param {Ticket[]} tickets The waiters that it speaks for, in queue order.
   */
  #keepInView(notice, tickets) {
    this.#since ??= Math.min(...tickets.map(({ createdAt }) => createdAt));
    this.#notices.banner.put("wait", { ...notice, since: this.#since });
    // Each main session's first waiter is the last to be entered, and so stands.
    this.#titles.set(new Map(tickets.toReversed().map((ticket) => [this.#waiting(ticket).root, waitingInBrief(ticket)])));
  }

  /** @param {Ticket} ticket */
  #waiting(ticket) {
    return /** @type {Waiting} */ (this.#waiters.get(ticket));
  }

  #end() {
    clearInterval(this.#timer);
    this.#timer = this.#since = undefined;
    this.#notices.banner.remove("wait");
    this.#titles.set(new Map());
  }
}
