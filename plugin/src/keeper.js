// Holds every ticket of this process, and decides which of them talks to capsvc when.
import { setTimeout as sleep } from "node:timers/promises";
import { Lease, RETRY_MS } from "./lease.js";
import { grantLocally } from "./local.js";
import { assignModes, MAX_PARKED } from "./modes.js";
import { send, TIMEOUT_MS } from "./service.js";
import { Ticket } from "./ticket.js";

/** @import { Mode } from "./modes.js" */
/** @import { Failure } from "./service.js" */
/** @import { TicketFields } from "./ticket.js" */

/** @typedef {{fallBackMs: number, giveUpMs: number}} OutageLimits */

/** How many calls that do not park may be open at once. */
const MAX_BRIEF = 16;

export class Keeper {
  /** @type {Map<Ticket, Lease>} */
  #leases = new Map();
  /** Finished tickets whose release is yet to be sent. @type {{lease: Lease, done: (ok: boolean) => void}[]} */
  #unsent = [];
  /** @type {Set<Promise<void>>} */
  #releases = new Set();
  #open = { parked: 0, brief: 0 };
  #planned = false;
  /** @type {NodeJS.Timeout | undefined} */
  #timer;
  #limits;

  /** @param {OutageLimits} limits */
  constructor(limits) {
    this.#limits = limits;
  }

  /** Queues a new ticket. @param {TicketFields} fields */
  enqueue(fields) {
    const ticket = new Ticket(fields);
    this.#leases.set(ticket, new Lease(ticket));
    this.wake();
    return ticket;
  }

  /** Frees or cancels a ticket. It is safe to repeat. @param {Ticket} ticket */
  release(ticket) {
    const lease = this.#leases.get(ticket);
    if (!lease) return;
    this.#leases.delete(ticket);
    ticket.update({ state: "finished" });
    if (lease.sent) {
      const release = this.#giveBack(lease).finally(() => this.#releases.delete(release));
      this.#releases.add(release);
    }
    this.wake();
  }

  /** Resolves once capsvc has taken every release, or after `ms`. @param {number} ms */
  async flush(ms) {
    await Promise.race([Promise.all(this.#releases), sleep(ms, undefined, { ref: false })]);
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
      if (ticket.outageMs >= this.#limits.giveUpMs && !ticket.settings.fallBack) {
        ticket.update({ state: "finished", loss: ticket.trouble });
      }
      if (ticket.state === "finished") this.release(ticket);
    }
    const leases = [...this.#leases.values()].sort((a, b) => a.ticket.sequence - b.ticket.sequence);
    const tickets = leases.map((lease) => lease.ticket);
    grantLocally(tickets, this.#limits.fallBackMs);

    for (const { lease, done } of this.#unsent.splice(0, MAX_BRIEF - this.#open.brief)) {
      void this.#count("brief", send("release", lease.ticket, 0, new AbortController())).then(({ failure }) => done(!failure));
    }
    const modes = assignModes(leases.filter((lease) => lease.ticket.settings.url));
    let pause = RETRY_MS;
    for (const [lease, mode] of modes) pause = Math.min(pause, this.#tend(lease, mode));
    clearTimeout(this.#timer);
    if (modes.size) this.#timer = setTimeout(() => this.wake(), pause);
  }

  /**
   * Starts the lease's next call if it is due. Gives the time until it needs another look.
   * @param {Lease} lease
   * @param {Mode} mode
   */
  #tend(lease, mode) {
    if (mode !== "parked" || lease.ticket.stale) lease.hangUp();
    // In an outage the first waiter calls for the whole queue.
    if (lease.call || (mode === "resting" && lease.ticket.trouble?.kind === "outage")) return Infinity;
    const early = lease.dueAt(mode) - performance.now();
    if (early > 0) return early;
    const parked = mode === "parked" && lease.mayPark;
    if (parked ? this.#open.parked < MAX_PARKED : this.#open.brief < MAX_BRIEF) void this.#refresh(lease, parked);
    return Infinity;
  }

  /**
   * @param {Lease} lease
   * @param {boolean} parked
   */
  async #refresh(lease, parked) {
    const { queue, state, uncounted } = lease.ticket;
    const began = performance.now();
    const reply = await this.#count(parked ? "parked" : "brief", lease.refresh(parked));
    // A parked call was well until it failed. A brief one has been failing since it began.
    const failingMs = parked ? 0 : Math.min(performance.now() - began, TIMEOUT_MS);
    if (reply && (state === "waiting" || uncounted)) this.#share(queue, reply.failure, failingMs);
  }

  /**
   * Passes the outcome of a call on to every waiter in its queue, since most of them make no calls.
   * @param {string} queue
   * @param {Failure | undefined} failure
   * @param {number} failingMs
   */
  #share(queue, failure, failingMs) {
    const last = performance.now();
    for (const ticket of this.#leases.keys()) {
      if (ticket.queue !== queue || ticket.state !== "waiting") continue;
      const first = ticket.trouble?.kind === failure?.kind ? ticket.trouble?.first : undefined;
      ticket.update({ trouble: failure && { ...failure, last, first: first ?? Math.max(last - failingMs, ticket.createdAt) } });
    }
  }

  /**
   * Tries until the release is taken, or the lease has run out anyway. A parked call is
   * left for capsvc to answer, which keeps its connection for the next ticket.
   * @param {Lease} lease
   */
  async #giveBack(lease) {
    const deadline = performance.now() + lease.ticket.leaseMs;
    while (performance.now() < deadline) {
      /** @type {Promise<boolean>} */
      const taken = new Promise((done) => this.#unsent.push({ lease, done }));
      this.wake();
      if (await taken) return;
      lease.hangUp();
      await sleep(RETRY_MS, undefined, { ref: false });
    }
  }

  /**
   * @template T
   * @param {"parked" | "brief"} kind
   * @param {Promise<T>} call
   */
  async #count(kind, call) {
    this.#open[kind]++;
    const result = await call;
    this.#open[kind]--;
    this.wake();
    return result;
  }
}
