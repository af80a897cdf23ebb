// The core: every model request passes `admit`, and the adapters report what happens after.
// It knows nothing of opencode's hooks.
import { Keeper } from "./keeper.js";
import { poolOf } from "./options.js";
import { Order } from "./order.js";
import { Project } from "./project.js";
import { Run } from "./run.js";
import { Sessions } from "./sessions.js";
import { shared } from "./shared.js";

/** @import { Host } from "./project.js" */

/**
 * @typedef {object} Request
 * @property {string} session
 * @property {string} provider
 * @property {string} model
 * @property {string} agent
 * @property {string} [aside] Names a request that runs beside the session's own, such as for its title.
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
 * @param {string} [aside]
 */
export function keyOf(session, aside) {
  return aside ? `${session}/${aside}` : session;
}

export class Gate {
  /** @type {Map<string, Project>} */
  #projects = new Map();
  /** @type {Map<string, Run>} */
  #runs = new Map();
  /** Stopped runs whose slots are held back for a moment. @type {Run[]} */
  #stopped = [];
  /** @type {NodeJS.Timeout | undefined} */
  #stopTimer;
  #turns = 0;
  #times;
  #keeper;

  /** @param {Partial<typeof TIMES>} [times] */
  constructor(times) {
    this.#times = { ...TIMES, ...times };
    this.#keeper = new Keeper(this.#times);
    this.order = new Order(this.#times.patienceMs);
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
   * Ends an instance. Unless another takes over within `handoverMs`, the project's runs end
   * and their tickets are released. With no handover, it resolves once that is done.
   * @param {Project} project
   */
  async close(project, handoverMs = 0) {
    project.instances--;
    if (handoverMs) setTimeout(() => this.#abandon(project), handoverMs).unref();
    else await this.#abandon(project);
  }

  /** The keys of a project's runs. @param {Project} project */
  keysIn(project) {
    return [...this.#runs].filter(([, run]) => run.project === project).map(([key]) => key);
  }

  /** Whether a request under this key holds a slot. @param {string} key */
  holds(key) {
    return this.#runs.get(key)?.ticket?.state === "held";
  }

  /** Keeps a turn for a child that has just been prompted. @param {string} session */
  expect(session) {
    const { parent } = this.sessions.get(session);
    if (parent && !this.#runs.has(session)) this.order.expect(parent, session);
  }

  /**
   * Hands the turn kept for a tool call to the child it prompted. One that is queued or running needs none.
   * @param {string} parent
   * @param {string} call
   * @param {string} child
   */
  link(parent, call, child) {
    if (this.#runs.get(child)?.ticket) this.order.drop(parent, call);
    else this.order.link(parent, call, child);
  }

  /**
   * Resolves when the request may go: at once, with no call to capsvc, if it is not counted
   * or its session holds a slot. Rejects, naming the fix, if it must not go.
   * @param {Project} project
   * @param {Request} request
   */
  async admit(project, { session, provider, model, agent, aside }) {
    const key = keyOf(session, aside);
    const known = this.#runs.get(key);
    // The run is on record before the first await, so that no stop can miss it.
    const run = known ?? new Run(this.#keeper, project, session, Boolean(aside));
    this.#runs.set(key, run);
    run.project = project;
    run.ask();
    try {
      if (!known) run.parent = aside ? session : await this.sessions.parentOf(session, project.host.lookUp);
      if (!known && run.parent && !aside && !run.ended) await this.order.turn(run.parent, session);
      run.check();
      const pool = (run.parent !== null || project.settings.countAll) && poolOf(project.settings, provider);
      if (pool) await this.#hold(run, pool, model, project.label(agent));
      else run.giveWay();
    } catch (error) {
      if (!run.ended) this.answered(key);
      throw error;
    }
    // Nothing reports an aside that was never sent.
    if (aside) setTimeout(this.answered.bind(this, key, run.askedAt), project.settings.idleMs).unref();
  }

  /**
   * Notes that a model request is no longer in flight.
   * @param {string} key
   * @param {number} at When that was so. News from before the latest request is ignored.
   */
  answered(key, at = Infinity) {
    const run = this.#runs.get(key);
    if (run?.aside) this.end(key, { at });
    else if (run && at >= run.askedAt) run.rest();
  }

  /**
   * Ends a session's run: its slot is freed, and a request that waits never goes. It is safe to repeat.
   * @param {string} key
   * @param {{at?: number, stopped?: boolean}} [how]
   */
  end(key, { at = Infinity, stopped = false } = {}) {
    const run = this.#runs.get(key);
    if (run && at < run.askedAt) return;
    const { parent } = this.sessions.get(key);
    if (run) run.ended = true;
    if (parent) this.order.drop(parent, key);
    if (!run) return;
    for (const ancestor of this.#blocked(run)) ancestor.unblock(run);
    this.#runs.delete(key);
    if (stopped && run.ticket?.state === "held") this.#stopped.push(run);
    else run.giveWay();
    if (!stopped) return;
    clearTimeout(this.#stopTimer);
    this.#stopTimer = setTimeout(() => this.#freeStopped(), this.#times.stopMs);
  }

  /**
   * @param {Run} run
   * @param {string} pool
   * @param {string} model
   * @param {string} label
   */
  async #hold(run, pool, model, label) {
    run.project.checkSettings();
    do {
      await run.wait(run.ticket && run.fits(pool, model) ? run.ticket : this.#queue(run, pool, model, label));
      run.check();
    } while (!run.fits(pool, model));
  }

  /**
   * Queues a ticket with the place of the work it continues. The holders that wait for it then give way.
   * @param {Run} run
   * @param {string} pool
   * @param {string} model
   * @param {string} label
   */
  #queue(run, pool, model, label) {
    const earlier = [run, ...this.#blocked(run)].find(({ ticket }) => ticket)?.ticket;
    const turn = earlier?.turn ?? ++this.#turns;
    const ticket = run.queue({ settings: run.project.settings, pool, model, label, turn, place: earlier?.place });
    void ticket
      .until(() => ticket.queued)
      .then(() => ticket.state === "finished" || this.#blocked(run).forEach((ancestor) => ancestor.blockOn(run)));
    return ticket;
  }

  /**
   * The ancestors that wait for a run, nearest first.
   * @param {Run} run
   * @returns {Run[]}
   */
  #blocked(run) {
    const waits = run.parent && (run.aside || !this.sessions.get(run.session).background);
    const parent = waits && this.#runs.get(run.parent ?? "");
    return parent ? [parent, ...this.#blocked(parent)] : [];
  }

  #freeStopped() {
    for (const run of this.#stopped.splice(0)) run.giveWay();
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
