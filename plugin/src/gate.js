// The core: every model request passes `admit`, and the adapters report what happens after.
// It knows nothing of opencode's hooks.
import { setTimeout as sleep } from "node:timers/promises";
import { Family } from "./family.js";
import { Keeper } from "./keeper.js";
import { Projects } from "./projects.js";
import { ModelRequest } from "./request.js";
import { Sessions } from "./sessions.js";
import { SiblingOrder } from "./siblings.js";
import { TIMES } from "./times.js";
import { Work } from "./work.js";

/** @import { Host, Project } from "./project.js" */
/** @import { Description } from "./request.js" */
/** @import { Throttle } from "./throttle.js" */

export class Gate {
  /** Stopped work whose slots are held back for a moment. @type {Work[]} */
  #stopped = [];
  /** @type {NodeJS.Timeout | undefined} */
  #stopTimer;
  #sideRequests = 0;
  #times;
  #keeper;
  #projects;
  #family;
  #works;

  /** @param {Partial<typeof TIMES>} [times] */
  constructor(times) {
    this.#times = { ...TIMES, ...times };
    this.siblings = new SiblingOrder(this.#times.patienceMs);
    this.sessions = new Sessions(this.#times.patienceMs);
    this.#keeper = new Keeper(this.#times);
    this.#family = new Family(this.sessions);
    this.#works = this.#family.works;
    this.#projects = new Projects(this.#times, () => this.#works.forEach((work) => work.followService()));
  }

  /** Starts serving a plugin instance. It takes over whatever runs in its directory. @param {Host} host */
  open(host) {
    return this.#projects.open(host);
  }

  /**
   * Ends an instance. Unless another takes over within `handoverMs`, the project's work ends
   * and its tickets are released. With no handover, it resolves once that is done.
   * @param {Project} project
   */
  async close(project, handoverMs = 0) {
    project.instances--;
    if (handoverMs) setTimeout(() => this.#abandon(project), handoverMs).unref();
    else await this.#abandon(project);
  }

  /** The sessions that are at work in a project. @param {Project} project */
  sessionsIn(project) {
    return [...this.#works.values()].filter((work) => work.project === project && !work.description.side).map(({ key }) => key);
  }

  /** Whether a session holds a slot. @param {string} session */
  holds(session) {
    return this.#works.get(session)?.ticket?.state === "held";
  }

  /** The latest request under a key. @param {string} key */
  requestOf(key) {
    return this.#works.get(key)?.request;
  }

  /** Has later siblings wait for a child that has just been prompted. @param {string} session */
  expect(session) {
    const { parent } = this.sessions.get(session);
    if (parent && !this.#works.has(session)) this.siblings.expect(parent, session);
  }

  /**
   * Has the child that a tool call prompted take over its rank among the siblings, unless it is queued or running already.
   * @param {string} parent
   * @param {string} call
   * @param {string} child
   */
  link(parent, call, child) {
    if (this.#works.get(child)?.ticket) this.siblings.drop(parent, call);
    else this.siblings.link(parent, call, child);
  }

  /**
   * Resolves when the request may go: at once, with no call to capsvc, if it is not counted
   * or its session holds a slot. Rejects, naming the fix, if it must not go.
   * @param {Project} project
   * @param {Description} description
   */
  async admit(project, description) {
    const { session, side } = description;
    const key = side ? `${session}/${side}/${++this.#sideRequests}` : session;
    // One piece of work has one slot, so its last request must have closed its connection.
    const open = this.requestOf(key);
    if (open?.watched) await open.ended.then(() => open.signal.throwIfAborted());
    // The work is on record before it waits, so that no stop can miss it.
    const work = this.#works.get(key) ?? new Work(this.#keeper, project, key, description);
    this.#works.set(key, work);
    work.project = project;
    return this.#admit(work, description);
  }

  /**
   * Admits another try at a request, made where no hook sees it. It queues with the same place.
   * @param {ModelRequest} request
   * @param {AbortSignal | null} [signal] Gives up the wait.
   */
  async readmit({ key, description }, signal) {
    const work = this.#works.get(key);
    if (!work) throw new Error("capsvc: stopped while waiting for a slot");
    const admitted = this.#admit(work, description);
    const { request } = work;
    const giveUp = () => request?.end();
    signal?.addEventListener("abort", giveUp);
    return admitted.finally(() => signal?.removeEventListener("abort", giveUp));
  }

  /**
   * Ends a session's request on opencode's word, unless the plugin is watching its connection.
   * @param {string} session
   * @param {{at?: number, side?: string, throttle?: Throttle}} [how] `at` is when it ended: a report may trail the next request.
   */
  answered(session, { at = Infinity, side, throttle } = {}) {
    for (const work of side ? this.#family.sidesOf(session) : [this.#works.get(session)]) {
      const request = work?.request;
      if (request?.state !== "in flight" || request.watched) continue;
      if (request.description.side === side && at > request.since) request.end(throttle);
    }
  }

  /**
   * Ends a session's work: its slot is freed, and a request that waits never goes. It is safe to repeat.
   * @param {string} session
   * @param {{at?: number, stopped?: boolean}} [how]
   */
  end(session, { at = Infinity, stopped = false } = {}) {
    const work = this.#works.get(session);
    if (work && at < work.askedAt) return;
    const request = work?.request;
    // The slot is not free while the provider is still answering.
    if (request?.watched && !stopped) return void request.ended.then(() => work?.request === request && this.end(session));
    const sides = stopped ? this.#family.sidesOf(session).filter(({ description }) => description.side !== "title") : [];
    for (const ending of work ? [work, ...sides] : sides) {
      if (stopped) ending.request?.abort(new Error("capsvc: the session was stopped"));
      this.#finish(ending, stopped);
    }
    const { parent } = this.sessions.get(session);
    if (parent) this.siblings.drop(parent, session);
  }

  /**
   * @param {Work} work
   * @param {Description} description
   */
  async #admit(work, description) {
    const first = !work.request;
    const request = new ModelRequest(work.key, description, this.#times.stopMs, () => work.rest());
    work.begin(request);
    if (description.side) void request.ended.then(() => this.#forgetLater(work, request));
    else request.prompted = this.sessions.takePrompt(description.session) || request.prompted;
    try {
      if (first) await this.#introduce(work);
      await this.#takeSlot(work, request);
    } catch (error) {
      request.end();
      throw error;
    }
    work.begun = true;
    const unseenMs = description.side === "title" ? this.#times.unseenTitleMs : this.#times.unseenSideMs;
    if (description.side) setTimeout(() => request.sent || request.end(), unseenMs).unref();
    return request;
  }

  /** Learns what is needed to count new work. A subagent also waits for the siblings ahead of it. @param {Work} work */
  async #introduce(work) {
    const { session, side } = work.description;
    const { host, service } = work.project;
    work.parent = await this.sessions.parentOf(session, host);
    work.root = this.sessions.rootOf(session);
    work.environment = await this.sessions.environmentOf(session, host);
    // A new process has yet to learn whether its pool counts main sessions, and which names mean that pool.
    if (work.pool && (!work.counted || work.settings.within.size)) await service.firstPoll;
    if (work.parent && !side && !work.ended) await this.siblings.waitForEarlier(work.parent, session);
  }

  /**
   * @param {Work} work
   * @param {ModelRequest} request
   */
  async #takeSlot(work, request) {
    work.check(request);
    // The ticket may be gone by the end of the wait, or the pool may have become the other kind.
    while (work.counted) {
      work.project.checkSettings(work.settings);
      if (!work.hasUsableTicket) this.#enqueue(work);
      await work.waitForSlot();
      work.check(request);
      if (work.hasUsableTicket) return request.start(work.ticket);
    }
    if (work.pool && request.prompted) work.project.greeter?.remind(work.project.service);
    work.giveWay();
    request.start();
  }

  /** Queues a ticket. Once it has its place, the holders that wait for this work give way. @param {Work} work */
  #enqueue(work) {
    const { pool } = work;
    if (!pool) return;
    const ticket = work.enqueue(pool, this.#family.orderOf(work, pool));
    void ticket
      .until(() => ticket.queued)
      .then(() => ticket.state === "finished" || this.#family.waitingFor(work).forEach((waiter) => waiter.blockOn(work)));
  }

  /**
   * @param {Work} work
   * @param {ModelRequest} request
   */
  #forgetLater(work, request) {
    setTimeout(() => work.request === request && this.#finish(work), this.#times.sideRetryMs).unref();
  }

  /** @param {Work} work */
  #finish(work, stopped = false) {
    work.ended = true;
    work.request?.end();
    for (const waiter of this.#family.waitingFor(work)) waiter.unblock(work);
    this.#works.delete(work.key);
    if (stopped && work.ticket?.state === "held") this.#stopped.push(work);
    else work.giveWay();
    if (!stopped) return;
    clearTimeout(this.#stopTimer);
    this.#stopTimer = setTimeout(() => this.#freeStopped(), this.#times.stopMs);
  }

  #freeStopped() {
    for (const work of this.#stopped.splice(0)) work.giveWay();
  }

  /** @param {Project} project */
  async #abandon(project) {
    if (!this.#projects.close(project)) return;
    for (const work of this.#works.values()) if (work.project === project) this.#finish(work);
    this.#freeStopped();
    await Promise.race([Promise.all([this.#keeper.flush(), project.close()]), sleep(this.#times.exitMs, undefined, { ref: false })]);
  }
}
