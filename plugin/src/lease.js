// Keeps one ticket alive in capsvc, a call at a time.
import { isRefusal } from "./call.js";
import { sendTicket } from "./protocol.js";

/** @import { Failure, Reply } from "./call.js" */
/** @import { Mode } from "./modes.js" */
/** @import { Status } from "./protocol.js" */
/** @import { Ticket } from "./ticket.js" */

// Each pause is counted from the start of the last call. So a parked call that is cut after a
// while is sent again at once, inside capsvc's grace, and one that fails at once cannot spin.
export const RETRY_MS = 1000;
const QUICK_RETRY_MS = 250;
const POLL_MS = 500;
/** If Redis loses its data, a holder must be counted again inside the recovery pause of 3 s. */
const RENEW_MS = 1000;
/** A parked call is silent whether capsvc is there or not, and a main session must know soon. */
const MAIN_PARK_MS = 400;

export class Lease {
  /** The call that is under way. @type {{parked: boolean, acquires: boolean, control: AbortController} | undefined} */
  call;
  #startedAt = -Infinity;
  /** How the last call went. @type {"unsent" | "changed" | "unchanged" | "failed" | "in doubt"} */
  #last = "unsent";

  /** @param {Ticket} ticket */
  constructor(ticket) {
    this.ticket = ticket;
  }

  /** Whether capsvc may know the ticket. */
  get sent() {
    return this.#startedAt > -Infinity;
  }

  /** How long the next call may park. A ticket in doubt needs its answer at once. @param {Mode} mode */
  parkMs(mode) {
    const { stale, main, state, leaseMs } = this.ticket;
    if (mode !== "parked" || stale || (this.#last !== "changed" && this.#last !== "unchanged")) return 0;
    return Math.floor(Math.min(leaseMs / 3, main && state === "waiting" ? MAIN_PARK_MS : Infinity));
  }

  /** When the next call should start. @param {Mode} mode */
  dueAt(mode) {
    return this.#startedAt + this.#pauseMs(mode);
  }

  /** Ends a parked call. capsvc cuts the lease for that, so the next call is due at once. */
  hangUp() {
    if (this.call?.parked) this.call.control.abort();
  }

  /**
   * Acquires or renews, and updates the ticket. Gives nothing after a hang-up.
   * @param {number} parkMs
   * @returns {Promise<Reply<Status> | undefined>}
   */
  async send(parkMs) {
    const began = Date.now();
    const control = new AbortController();
    const parked = parkMs > 0;
    this.call = { parked, acquires: this.ticket.state === "waiting", control };
    this.#startedAt = performance.now();
    const reply = await sendTicket(this.ticket, parkMs, control.signal);
    this.call = undefined;
    this.#last = "in doubt";
    if (control.signal.aborted) return undefined;
    if (reply.failure) this.#fail(reply.failure, parked);
    else this.#accept(reply.answer, began, parked);
    return reply;
  }

  /** @param {Mode} mode */
  #pauseMs(mode) {
    const { state, main, stale, leaseMs } = this.ticket;
    const held = state === "held";
    // A holder whose parked call broke has only the grace left. The other holders still have their whole lease.
    if (this.#last === "failed") return (held ? mode === "parked" : main) ? QUICK_RETRY_MS : RETRY_MS;
    if (this.#last === "in doubt") return 0;
    if (stale) return QUICK_RETRY_MS;
    if (mode === "parked") return this.#last === "changed" ? 0 : QUICK_RETRY_MS;
    return Math.min(leaseMs / 3, held ? RENEW_MS : mode === "polled" ? POLL_MS : Infinity);
  }

  /**
   * @param {Status} status
   * @param {number} began A lease is trusted from the start of its call: the answer may be read much later.
   * @param {boolean} parked
   */
  #accept(status, began, parked) {
    const { ticket } = this;
    const before = ticket.state;
    const known = { status, place: status.place, checkedAt: began };
    if (status.state === "waiting") {
      ticket.update(known);
    } else if (status.state !== "held") {
      ticket.update({ state: "finished", loss: { kind: status.reason === "evicted" ? "evicted" : "cancelled" } });
    } else if (before === "waiting" && Date.now() - began > (status.lease_ms || ticket.leaseMs) * (2 / 3)) {
      // The grant came while this process was suspended, and may have lapsed since. It stays a waiter, and asks again.
      return ticket.update({ place: status.place });
    } else {
      ticket.update({ ...known, state: "held", over: status.over === true, failure: undefined });
    }
    this.#last = parked && ticket.state === before ? "unchanged" : "changed";
  }

  /**
   * @param {Failure} failure
   * @param {boolean} parked
   */
  #fail(failure, parked) {
    const { ticket } = this;
    this.#last = "failed";
    // A holder that has tried to check its lease carries on.
    if (!parked) ticket.update({ checkedAt: Date.now() });
    if (isRefusal(failure)) ticket.update(ticket.state === "held" ? { over: true } : { state: "finished", loss: failure });
  }
}
