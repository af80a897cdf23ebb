// Holds every ticket of this process, and decides which of them calls capsvc when.
import { SILENCE, TIMEOUT_MS } from "./call.js";
import { Lease } from "./lease.js";
import { grantLocally } from "./local.js";
import { assignModes, MAX_PARKED } from "./modes.js";
import { Release } from "./release.js";
import { byQueueOrder, Ticket } from "./ticket.js";
import { setPatientInterval } from "./timers.js";

/** @import { Failure } from "./call.js" */
/** @import { OutageTimes } from "./local.js" */
/** @import { Mode } from "./modes.js" */
/** @import { Pool } from "./pool.js" */
/** @import { Throttle } from "./throttle.js" */
/** @import { TicketFields } from "./ticket.js" */

/** How many calls that do not park may be open at once. */
const MAX_BRIEF = 64;
/** The longest time between two looks at the tickets. */
const LOOK_MS = 250;

export class Keeper {
  /** @type {Map<Ticket, Lease>} */
  #leases = new Map();
  /** @type {Set<Release>} */
  #releases = new Set();
  #open = { parked: 0, brief: 0 };
  #planned = false;
  /** @type {NodeJS.Timeout | undefined} */
  #timer;
  #times;

  /** @param {OutageTimes & {giveUpMs: number}} times */
  constructor(times) {
    this.#times = times;
  }

  /** Queues a new ticket. @param {TicketFields} fields */
  enqueue(fields) {
    const ticket = new Ticket(fields);
    this.#leases.set(ticket, new Lease(ticket));
    this.wake();
    return ticket;
  }

  /**
   * Frees or cancels a ticket, and gives capsvc's answer if there is one. It is safe to repeat.
   * @param {Ticket} ticket
   * @param {Throttle} [throttle] The provider's refusal, to report in the same step.
   */
  async release(ticket, throttle) {
    const lease = this.#leases.get(ticket);
    if (!lease) return undefined;
    this.#leases.delete(ticket);
    ticket.update({ state: "finished" });
    this.wake();
    const endedByService = ticket.loss?.kind === "evicted" || ticket.loss?.kind === "cancelled";
    if (!ticket.settings.url || !(lease.sent || throttle) || endedByService) return undefined;
    const release = new Release(lease, throttle);
    this.#releases.add(release);
    return release.done.finally(() => this.#releases.delete(release));
  }

  /**
   * Reports the refusal of a request that held no slot, under a fresh id.
   * @param {TicketFields} fields
   * @param {Throttle} throttle
   */
  report(fields, throttle) {
    void this.release(this.enqueue(fields), throttle);
  }

  /** Resolves once capsvc has taken every release. */
  async flush() {
    await Promise.all([...this.#releases].map(({ done }) => done));
  }

  /** Looks at all tickets again, once the caller's own changes are made. */
  wake() {
    if (this.#planned) return;
    this.#planned = true;
    queueMicrotask(() => this.#plan());
  }

  #plan() {
    this.#planned = false;
    for (const ticket of this.#leases.keys()) {
      if (this.#waitedTooLong(ticket)) ticket.update({ state: "finished", loss: ticket.failure });
      if (ticket.state === "finished") void this.release(ticket);
    }
    const leases = [...this.#leases.values()].sort((a, b) => byQueueOrder(a.ticket, b.ticket));
    const releases = [...this.#releases];
    grantLocally(leases.map(({ ticket }) => ticket), releases.map(({ ticket }) => ticket), this.#times);

    const modes = assignModes(leases.filter(({ ticket }) => ticket.settings.url));
    const calls = [
      ...releases.filter(({ sending }) => !sending).map((caller) => ({ caller, dueAt: caller.dueAt, parkMs: 0 })),
      ...[...modes].flatMap(([lease, mode]) => this.#nextCall(lease, mode)),
    ];
    // The longest overdue go first, so that none is starved when there is no room for all.
    const now = performance.now();
    for (const { caller, parkMs } of calls.filter(({ dueAt }) => dueAt <= now).sort((a, b) => a.dueAt - b.dueAt || 0)) {
      if (parkMs ? this.#open.parked < MAX_PARKED : this.#open.brief < MAX_BRIEF) void this.#call(caller, parkMs);
    }
    const pauseMs = calls.reduce((ms, { dueAt }) => (dueAt > now ? Math.min(ms, dueAt - now) : ms), LOOK_MS);
    clearTimeout(this.#timer);
    if (modes.size || releases.length) this.#timer = setTimeout(() => this.wake(), pauseMs);
    // A release that is being retried does not keep the process alive.
    if (!modes.size) this.#timer?.unref();
  }

  /** Only failed calls add to the time, so a suspension does not. @param {Ticket} ticket */
  #waitedTooLong({ state, cutOff, settings, pool, createdAt }) {
    if (state !== "waiting" || !cutOff || settings.fallBack || !pool.outage) return false;
    return Math.min(pool.outageMs, pool.outage.lastAt - createdAt) >= this.#times.giveUpMs;
  }

  /**
   * Gives the lease's next call, if it is to make one.
   * @param {Lease} lease
   * @param {Mode} mode
   */
  #nextCall(lease, mode) {
    const { stale, state, cutOff } = lease.ticket;
    // A ticket that went on in an outage must be adopted, which takes a renew.
    if (mode !== "parked" || stale || (state === "held" && lease.call?.acquires)) lease.hangUp();
    // In an outage the first waiters call for the whole queue.
    if (lease.call || (mode === "resting" && state === "waiting" && cutOff)) return [];
    return [{ caller: lease, dueAt: lease.dueAt(mode), parkMs: lease.parkMs(mode) }];
  }

  /**
   * @param {Lease | Release} caller
   * @param {number} parkMs
   */
  async #call(caller, parkMs) {
    const { pool, state } = caller.ticket;
    const kind = parkMs ? "parked" : "brief";
    const dueAt = performance.now() + parkMs;
    /** @param {Failure | undefined} failure */
    const note = (failure) => this.#noteOutcome(pool, failure, dueAt, state === "waiting");
    // Silence counts as a failure long before the call is given up.
    let overdue = setTimeout(() => (overdue = setPatientInterval(this.#times.awayMs, () => note(SILENCE)).unref()), parkMs).unref();
    this.#open[kind]++;
    const reply = await caller.send(parkMs);
    this.#open[kind]--;
    clearTimeout(overdue);
    if (reply) note(reply.failure);
    pool.service.setPer(pool, reply?.answer?.per);
    this.wake();
  }

  /**
   * Passes the outcome of a call on to its pool, and to every waiter there, since most of them make no calls.
   * @param {Pool} pool
   * @param {Failure | undefined} failure
   * @param {number} dueAt
   * @param {boolean} byWaiter Only a waiter's call shows whether capsvc has room for more tickets.
   */
  #noteOutcome(pool, failure, dueAt, byWaiter) {
    const now = performance.now();
    const outage = failure?.kind === "outage" ? failure : undefined;
    if (outage) pool.noteFailure(Math.min(now, Math.max(dueAt, now - TIMEOUT_MS)));
    else pool.noteAnswer();
    for (const ticket of this.#leases.keys()) {
      if (ticket.pool !== pool || ticket.state !== "waiting") continue;
      if (byWaiter || outage || ticket.cutOff) ticket.update({ failure: byWaiter ? failure : outage });
    }
    this.wake();
  }
}
