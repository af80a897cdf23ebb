// One stretch of a session's work, from its first model request until it is idle again, and the
// slot it holds. A side request is a piece of work by itself.
import { poolOf } from "./options.js";
import { lost, lostInDetail } from "./wording.js";

/** @import { Keeper } from "./keeper.js" */
/** @import { Environment } from "./options.js" */
/** @import { Pool } from "./pool.js" */
/** @import { Project } from "./project.js" */
/** @import { Description, ModelRequest } from "./request.js" */
/** @import { Throttle } from "./throttle.js" */
/** @import { Loss, Ticket, TicketFields } from "./ticket.js" */

export class Work {
  /** Its session's parent: null for a main session, undefined when unknown. @type {string | null | undefined} */
  parent;
  /** The main session that it is part of. */
  root = "";
  /** That of the client that prompted it, where opencode keeps one. @type {Environment | undefined} */
  environment;
  /** Its latest request. @type {ModelRequest | undefined} */
  request;
  /** When that reached the gate, on the wall clock. */
  askedAt = 0;
  /** Its latest ticket. A finished one still gives the next its place. @type {Ticket | undefined} */
  ticket;
  /** Whether any request of its has been let through. */
  begun = false;
  /** How many descendants have taken a place behind its own. */
  followers = 0;
  ended = false;
  #evicted = false;
  /** Descendants that need a slot while this work waits for them. @type {Set<Work>} */
  #blockedOn = new Set();
  /** @type {NodeJS.Timeout | undefined} */
  #idle;
  #keeper;

  /**
   * @param {Keeper} keeper
   * @param {Project} project
   * @param {string} key
   * @param {Description} description That of its latest request.
   */
  constructor(keeper, project, key, description) {
    this.#keeper = keeper;
    this.project = project;
    this.key = key;
    this.description = description;
  }

  get settings() {
    return this.project.settingsFor(this.environment);
  }

  get main() {
    return this.parent === null;
  }

  /** The pool of its latest request, unless the provider is not capped. */
  get pool() {
    const name = poolOf(this.settings, this.description.provider);
    return name ? this.project.service.pool(name) : undefined;
  }

  /** Whether its latest request needs a slot. */
  get counted() {
    const { pool } = this;
    return Boolean(pool) && (pool?.per === "request" || !this.main || this.settings.countAll);
  }

  /** Whether its ticket, held or not, is good for its latest request. */
  get hasUsableTicket() {
    const { ticket } = this;
    if (!ticket || ticket.state === "finished" || ticket.over) return false;
    return ticket.pool === this.pool && ticket.model === this.description.model;
  }

  /** Takes on a request that has reached the gate. The one before it is over by then. @param {ModelRequest} request */
  begin(request) {
    this.request?.end();
    request.prompted = Boolean(this.request?.prompted && this.request.throttle);
    this.request = request;
    this.description = request.description;
    this.askedAt = request.since;
    this.#blockedOn.clear();
    clearTimeout(this.#idle);
  }

  /** Keeps or frees the slot, now that no request is in flight. */
  rest() {
    const { pool, ticket, settings } = this;
    const throttle = settings.url ? this.request?.throttle : undefined;
    if (throttle && pool && ticket?.state !== "held") this.#keeper.report(this.#fields(pool), throttle);
    if (this.ended) return;
    // opencode backs off after a refusal, and the slot is of more use to others meanwhile.
    if (throttle || this.#blockedOn.size || !this.#keepsSlot) this.giveWay(throttle);
    else this.#idle = setTimeout(() => this.giveWay(), settings.idleMs).unref();
  }

  /** Gives up a ticket that no longer fits what capsvc says of its pool. A request at the gate then queues anew, if it must. */
  followService() {
    const { ticket, request } = this;
    // A job's own slot may be the only one, and its name an alias that was not known when the ticket was made.
    const lacksLender = ticket?.state === "waiting" && this.pool && ticket.within !== this.#lender(this.pool);
    if (request?.state === "at the gate" ? !this.counted || lacksLender : request?.state === "ended" && !this.#keepsSlot) this.giveWay();
  }

  /** Gives way to a descendant, as soon as no request is in flight. @param {Work} descendant */
  blockOn(descendant) {
    this.#blockedOn.add(descendant);
    if (this.request?.state === "ended") this.giveWay();
  }

  /** @param {Work} descendant */
  unblock(descendant) {
    this.#blockedOn.delete(descendant);
  }

  /** Releases its ticket. @param {Throttle} [throttle] */
  giveWay(throttle) {
    clearTimeout(this.#idle);
    const { ticket } = this;
    if (!ticket) return;
    void this.#keeper.release(ticket, throttle).then((status) => {
      // An eviction crossed the release on its way, so only this answer shows it.
      if (status?.reason === "evicted") this.#lose(ticket, { kind: "evicted" });
    });
  }

  /**
   * Queues a new ticket, and only then gives up the old one, so that its place is kept.
   * @param {Pool} pool
   * @param {Pick<TicketFields, "sequence" | "place">} order
   */
  enqueue(pool, order) {
    const old = this.ticket;
    const ticket = (this.ticket = this.#keeper.enqueue({ ...this.#fields(pool), ...order, begun: this.begun }));
    // Nobody waits for a title.
    if (this.description.side !== "title") this.project.waits.watch(ticket, { work: this, root: this.root });
    if (old) void ticket.until(() => ticket.queued).then(() => this.#keeper.release(old));
    void ticket.until(() => false).then(() => ticket.loss && this.#lose(ticket, ticket.loss));
    return ticket;
  }

  /** Resolves with the slot in hand, or when the ticket has finished. Throws if it was lost. */
  async waitForSlot() {
    const { ticket } = this;
    if (ticket?.stale) this.#keeper.wake();
    await ticket?.until(() => ticket.state === "held" && !ticket.stale);
    if (ticket?.loss) throw new Error(`capsvc: ${lost(ticket.loss)}`);
  }

  /** Throws if the request must not go. @param {ModelRequest} request */
  check(request) {
    if (this.#evicted) throw new Error(`capsvc: ${lost({ kind: "evicted" })}`);
    if (this.ended || request.state === "ended") throw new Error("capsvc: stopped while waiting for a slot");
  }

  /** Whether it keeps its slot from one request to the next. */
  get #keepsSlot() {
    return this.ticket?.state === "held" && this.ticket.pool.per === "subagent" && this.counted && !this.description.side;
  }

  /** The ticket that `capsvc run` holds for this job in a pool, by whichever of the pool's names. @param {Pool} pool */
  #lender(pool) {
    return [...this.settings.within].findLast(([name]) => pool.service.pool(name) === pool)?.[1];
  }

  /**
   * @param {Pool} pool
   * @returns {TicketFields}
   */
  #fields(pool) {
    const { settings, main } = this;
    const { model, agent, side } = this.description;
    return {
      settings,
      pool,
      model,
      label: this.project.label(agent),
      priority: settings.low || side === "title" ? "low" : main && this.request?.prompted ? "high" : "normal",
      userCap: main && pool.per === "request" ? undefined : settings.max,
      within: this.#lender(pool),
      main: main && side !== "title",
    };
  }

  /**
   * @param {Ticket} ticket
   * @param {Loss} loss
   */
  #lose(ticket, loss) {
    const message = lostInDetail(ticket, loss);
    this.project.notices.say(`lost: ${loss.kind}`, "error", message);
    if (loss.kind !== "evicted" || this.ended) return;
    this.#evicted = true;
    // A waiter fails by itself. If a holder's session cannot be stopped, its next request fails.
    if (!ticket.granted) return;
    this.request?.abort(new Error(`capsvc: ${lost(loss)}`));
    if (!this.description.side) this.project.host.stop(this.description.session).catch(() => {});
  }
}
