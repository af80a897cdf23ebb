// Keeps one ticket alive in capsvc, a call at a time.
import { send } from "./service.js";

/** @import { Mode } from "./modes.js" */
/** @import { Failure, Reply, Status } from "./service.js" */
/** @import { Ticket } from "./ticket.js" */

// Each pause is counted from the start of the last call. So a poll that is cut after a
// while is sent again at once, inside capsvc's grace, and one that fails at once cannot spin.
export const RETRY_MS = 1000;
const POLL_MS = 500;
const REPARK_MS = 250;

export class Lease {
  /** The call that is under way. @type {{parked: boolean, control: AbortController, hungUp?: true} | undefined} */
  call;
  #startedAt = -Infinity;
  /** @type {"unsent" | "changed" | "unchanged" | "failed" | "hung up"} */
  #last = "unsent";

  /** @param {Ticket} ticket */
  constructor(ticket) {
    this.ticket = ticket;
  }

  /** Whether capsvc may know the ticket. */
  get sent() {
    return this.#startedAt > -Infinity;
  }

  /** A parked call is silent while all is well, so a ticket in doubt asks without parking. */
  get mayPark() {
    return !this.ticket.stale && (this.#last === "changed" || this.#last === "unchanged");
  }

  /** When the next call should start. @param {Mode} mode */
  dueAt(mode) {
    if (this.#last === "failed") return this.#startedAt + RETRY_MS;
    if (this.#last === "hung up") return 0;
    if (this.ticket.stale) return this.#startedAt + REPARK_MS;
    if (mode === "parked") return this.#startedAt + (this.#last === "changed" ? 0 : REPARK_MS);
    return this.#startedAt + Math.min(mode === "polled" ? POLL_MS : Infinity, this.ticket.leaseMs / 3);
  }

  /** Ends a parked call. capsvc cuts the lease for that, so the next call is due at once. */
  hangUp() {
    if (!this.call?.parked) return;
    this.call.hungUp = true;
    this.call.control.abort();
  }

  /**
   * Acquires or renews, and updates the ticket. Gives nothing after a hang-up.
   * @param {boolean} parked
   * @returns {Promise<Reply | undefined>}
   */
  async refresh(parked) {
    const { ticket } = this;
    const before = ticket.state;
    const began = Date.now();
    /** @type {Lease["call"]} */
    const call = { parked, control: new AbortController() };
    this.call = call;
    this.#startedAt = performance.now();
    const waitMs = parked ? Math.floor(ticket.leaseMs / 3) : 0;
    const reply = await send(before === "held" ? "renew" : "acquire", ticket, waitMs, call.control);
    this.call = undefined;
    if (call.hungUp) {
      this.#last = "hung up";
      return undefined;
    }
    if (reply.status) this.#accept(reply.status, began);
    else this.#fail(reply.failure, parked);
    if (reply.failure) this.#last = "failed";
    else this.#last = parked && ticket.state === before ? "unchanged" : "changed";
    return reply;
  }

  /**
   * @param {Status} status
   * @param {number} began A lease is trusted from the start of its call: the answer may be read much later.
   */
  #accept(status, began) {
    const { ticket } = this;
    const known = { status, place: status.place, checkedAt: began };
    if (status.state === "held") ticket.update({ ...known, state: "held", over: status.over === true, trouble: undefined });
    else if (status.state === "waiting") ticket.update(known);
    else ticket.update({ state: "finished", loss: { kind: status.reason === "evicted" ? "evicted" : "cancelled" } });
  }

  /**
   * @param {Failure} failure
   * @param {boolean} parked
   */
  #fail(failure, parked) {
    const { ticket } = this;
    // A holder that has tried to check its lease carries on.
    if (!parked) ticket.update({ checkedAt: Date.now() });
    if (failure.kind === "outage" || failure.kind === "limit") return;
    ticket.update(ticket.state === "held" ? { over: true } : { state: "finished", loss: failure });
  }
}
