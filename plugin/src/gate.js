// The core: every model request passes `admit`, and the adapters report what happens after.
// It knows nothing of opencode's hooks.
import { Keeper } from "./keeper.js";
import { poolOf } from "./options.js";
import { Project } from "./project.js";
import { Sessions } from "./sessions.js";
import { shared } from "./shared.js";
import { SiblingOrder } from "./siblings.js";
import { Work } from "./work.js";

/** @import { Host } from "./project.js" */

/**
 * @typedef {object} Request
 * @property {string} session
 * @property {string} provider
 * @property {string} model
 * @property {string} agent
 * @property {string} [side] Names a request that runs beside the session's own, such as for its title.
 */

const TIMES = {
  /** A shorter wait is not worth a notice. */
  momentMs: 1500,
  remindMs: 30_000,
  outageMs: 5000,
  fallBackMs: 15_000,
  giveUpMs: 300_000,
  /** How long to wait for opencode: for a session's parent, or for a sibling asked for earlier. */
  patienceMs: 5000,
  /** Esc stops siblings one by one. A slot freed sooner would start one that is about to be stopped. */
  stopMs: 250,
  /** How long an exit waits for capsvc to take the releases. */
  exitMs: 2000,
};

/** The process's one gate. */
export function sharedGate() {
  return shared("gate", () => new Gate());
}

/**
 * The name by which `answered` knows a request.
 * @param {string} session
 * @param {string} [side]
 */
export function keyOf(session, side) {
  return side ? `${session}/${side}` : session;
}

export class Gate {
  /** @type {Map<string, Project>} */
  #projects = new Map();
  /** @type {Map<string, Work>} */
  #works = new Map();
  /** Stopped work whose slots are held back for a moment. @type {Work[]} */
  #stopped = [];
  /** @type {NodeJS.Timeout | undefined} */
  #stopTimer;
  #lastSequence = 0;
  #times;
  #keeper;

  /** @param {Partial<typeof TIMES>} [times] */
  constructor(times) {
    this.#times = { ...TIMES, ...times };
    this.#keeper = new Keeper(this.#times);
    this.siblings = new SiblingOrder(this.#times.patienceMs);
    this.sessions = new Sessions(this.#times.patienceMs);
  }

  /** Starts serving a plugin instance. It takes over whatever runs in its directory. @param {Host} host */
  open(host) {
    const project = this.#projects.get(host.directory) ?? new Project(host, this.#times);
    this.#projects.set(host.directory, project);
    project.attach(host);
    return project;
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

  /** The keys of a project's work. @param {Project} project */
  keysIn(project) {
    return [...this.#works].filter(([, work]) => work.project === project).map(([key]) => key);
  }

  /** Whether a request under this key holds a slot. @param {string} key */
  holds(key) {
    return this.#works.get(key)?.ticket?.state === "held";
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
   * @param {Request} request
   */
  async admit(project, { session, provider, model, agent, side }) {
    const key = keyOf(session, side);
    const known = this.#works.get(key);
    // The work is on record before the first await, so that no stop can miss it.
    const work = known ?? new Work(this.#keeper, project, session, Boolean(side));
    this.#works.set(key, work);
    work.project = project;
    work.ask();
    try {
      if (!known) work.parent = side ? session : await this.sessions.parentOf(session, project.host.lookUp);
      if (!known && work.parent && !side && !work.ended) await this.siblings.waitForEarlier(work.parent, session);
      work.check();
      const pool = (work.parent !== null || project.settings.countAll) && poolOf(project.settings, provider);
      if (pool) await this.#hold(work, pool, model, project.label(agent));
      else work.giveWay();
    } catch (error) {
      if (!work.ended) this.answered(key);
      throw error;
    }
    // Nothing reports a side request that was never sent.
    if (side) setTimeout(this.answered.bind(this, key, work.askedAt), project.settings.idleMs).unref();
  }

  /**
   * Notes that a model request is no longer in flight.
   * @param {string} key
   * @param {number} at When that was so. A report from before the latest request is ignored.
   */
  answered(key, at = Infinity) {
    const work = this.#works.get(key);
    if (work?.side) this.end(key, { at });
    else if (work && at >= work.askedAt) work.rest();
  }

  /**
   * Ends a session's work: its slot is freed, and a request that waits never goes. It is safe to repeat.
   * @param {string} key
   * @param {{at?: number, stopped?: boolean}} [how]
   */
  end(key, { at = Infinity, stopped = false } = {}) {
    const work = this.#works.get(key);
    if (work && at < work.askedAt) return;
    const { parent } = this.sessions.get(key);
    if (work) work.ended = true;
    if (parent) this.siblings.drop(parent, key);
    if (!work) return;
    for (const ancestor of this.#waitingFor(work)) ancestor.unblock(work);
    this.#works.delete(key);
    if (stopped && work.ticket?.state === "held") this.#stopped.push(work);
    else work.giveWay();
    if (!stopped) return;
    clearTimeout(this.#stopTimer);
    this.#stopTimer = setTimeout(() => this.#freeStopped(), this.#times.stopMs);
  }

  /**
   * @param {Work} work
   * @param {string} pool
   * @param {string} model
   * @param {string} label
   */
  async #hold(work, pool, model, label) {
    work.project.checkSettings();
    do {
      await work.wait(work.ticket && work.fits(pool, model) ? work.ticket : this.#queue(work, pool, model, label));
      work.check();
    } while (!work.fits(pool, model));
  }

  /**
   * Queues a ticket with the place of the work it continues. The holders that wait for it then give way.
   * @param {Work} work
   * @param {string} pool
   * @param {string} model
   * @param {string} label
   */
  #queue(work, pool, model, label) {
    const earlier = [work, ...this.#waitingFor(work)].find(({ ticket }) => ticket)?.ticket;
    const sequence = earlier?.sequence ?? ++this.#lastSequence;
    const ticket = work.queue({ settings: work.project.settings, pool, model, label, sequence, place: earlier?.place });
    void ticket
      .until(() => ticket.queued)
      .then(() => ticket.state === "finished" || this.#waitingFor(work).forEach((ancestor) => ancestor.blockOn(work)));
    return ticket;
  }

  /**
   * The ancestors that wait for a piece of work, nearest first.
   * @param {Work} work
   * @returns {Work[]}
   */
  #waitingFor(work) {
    const waits = work.parent && (work.side || !this.sessions.get(work.session).background);
    const parent = waits && this.#works.get(work.parent ?? "");
    return parent ? [parent, ...this.#waitingFor(parent)] : [];
  }

  #freeStopped() {
    for (const work of this.#stopped.splice(0)) work.giveWay();
  }

  /** @param {Project} project */
  async #abandon(project) {
    if (project.instances > 0 || this.#projects.get(project.host.directory) !== project) return;
    this.#projects.delete(project.host.directory);
    for (const key of this.keysIn(project)) this.end(key);
    this.#freeStopped();
    await this.#keeper.flush(this.#times.exitMs);
  }
}
