// One stretch of a session's work, from its first model request until it ends, and the slot it holds.
import { lost, lostInDetail } from "./wording.js";

/** @import { Keeper } from "./keeper.js" */
/** @import { Project } from "./project.js" */
/** @import { TicketFields, Ticket } from "./ticket.js" */

export class Work {
  /** null for a main session; undefined when unknown. @type {string | null | undefined} */
  parent;
  /** Its latest ticket. A finished one still gives the next its place. @type {Ticket | undefined} */
  ticket;
  /** When its latest model request reached the gate, on the wall clock. */
  askedAt = 0;
  ended = false;
  /** From the moment a request reaches the gate until its answer has ended. */
  #busy = false;
  /** Descendants that need a slot while this work waits for them. @type {Set<Work>} */
  #blockedOn = new Set();
  /** @type {NodeJS.Timeout | undefined} */
  #idle;
  #keeper;

  /**
   * @param {Keeper} keeper
   * @param {Project} project
   * @param {string} session
   * @param {boolean} side Whether it is a single request beside the session's own work.
   */
  constructor(keeper, project, session, side) {
    this.#keeper = keeper;
    this.project = project;
    this.session = session;
    this.side = side;
  }

  /** Notes that a model request has reached the gate. */
  ask() {
    this.askedAt = Date.now();
    this.#busy = true;
    this.#blockedOn.clear();
    clearTimeout(this.#idle);
  }

  /** Notes that no model request is in flight. */
  rest() {
    if (!this.#busy) return;
    this.#busy = false;
    if (this.#blockedOn.size) this.giveWay();
    else if (this.ticket) this.#idle = setTimeout(() => this.giveWay(), this.project.settings.idleMs).unref();
  }

  /** Gives way to a descendant, as soon as no request is in flight. @param {Work} descendant */
  blockOn(descendant) {
    this.#blockedOn.add(descendant);
    if (!this.#busy) this.giveWay();
  }

  /** @param {Work} descendant */
  unblock(descendant) {
    this.#blockedOn.delete(descendant);
  }

  giveWay() {
    clearTimeout(this.#idle);
    if (this.ticket) this.#keeper.release(this.ticket);
  }

  /**
   * Whether its ticket is good for another request.
   * @param {string} pool
   * @param {string} model
   */
  fits(pool, model) {
    const { ticket } = this;
    if (!ticket || ticket.state === "finished" || ticket.over) return false;
    return ticket.pool === pool && ticket.model === model && ticket.settings.url === this.project.settings.url;
  }

  /** Queues a new ticket, and only then gives up the old one, so that its place is kept. @param {TicketFields} fields */
  queue(fields) {
    const old = this.ticket;
    const ticket = (this.ticket = this.#keeper.enqueue(fields));
    this.project.notices.watch(ticket);
    if (old) void ticket.until(() => ticket.queued).then(() => this.#keeper.release(old));
    void ticket.until(() => false).then(() => this.#report(ticket));
    return ticket;
  }

  /** Resolves with the slot in hand, or when the ticket has finished. Throws if it was lost. @param {Ticket} ticket */
  async wait(ticket) {
    if (ticket.stale) this.#keeper.wake();
    await ticket.until(() => ticket.state === "held" && !ticket.stale);
    if (ticket.loss) throw new Error(`capsvc: ${lost(ticket.loss)}`);
  }

  /** Throws if the work must make no more requests. */
  check() {
    if (this.ended) throw new Error("capsvc: stopped while waiting for a slot");
    if (this.ticket?.loss?.kind === "evicted") throw new Error(`capsvc: ${lost(this.ticket.loss)}`);
  }

  /** @param {Ticket} ticket */
  #report(ticket) {
    const { loss } = ticket;
    if (!loss) return;
    this.project.notices.say(`lost: ${loss.kind}`, "error", lostInDetail(ticket, loss));
    // A waiter fails by itself. If a holder cannot be stopped, its next request fails.
    const running = ticket.status?.state === "held" && !this.side && !this.ended;
    if (loss.kind === "evicted" && running) this.project.host.stop(this.session).catch(() => {});
  }
}
