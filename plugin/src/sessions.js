// What is known of how recent sessions are related.
import { setPatientInterval } from "./timers.js";

/** @import { Environment } from "./options.js" */
/** @import { Host } from "./project.js" */

/**
 * @typedef {object} Facts
 * @property {string | null} [parent] null for a main session; absent when unknown.
 * @property {boolean} [background] Whether its parent runs on beside it.
 * @property {boolean} [prompted] Whether it was prompted, and has made no request since.
 * @property {Promise<Environment | undefined>} [environment] That of its client.
 */

/** Older sessions are looked up again, so memory does not grow with finished ones. */
const MAX_SESSIONS = 1000;

export class Sessions {
  /** @type {Map<string, Facts>} */
  #facts = new Map();
  #lookupMs;

  /** @param {number} lookupMs How long opencode may take to say something about a session. */
  constructor(lookupMs) {
    this.#lookupMs = lookupMs;
  }

  /**
   * @param {string} session
   * @returns {Facts}
   */
  get(session) {
    return this.#facts.get(session) ?? {};
  }

  /**
   * @param {string} session
   * @param {Facts} facts
   */
  learn(session, facts) {
    const known = { ...this.get(session), ...facts };
    this.#facts.delete(session);
    this.#facts.set(session, known);
    const [oldest] = this.#facts.keys();
    if (this.#facts.size > MAX_SESSIONS) this.#facts.delete(oldest);
  }

  /**
   * The main session that a session descends from, as far as is known.
   * @param {string} session
   * @returns {string}
   */
  rootOf(session) {
    const { parent } = this.get(session);
    return parent ? this.rootOf(parent) : session;
  }

  /** Whether this is the session's first request since a prompt. @param {string} session */
  takePrompt(session) {
    const { prompted = false } = this.get(session);
    if (prompted) this.learn(session, { prompted: false });
    return prompted;
  }

  /**
   * Gives the session's parent, null if it has none, and undefined if that cannot be learnt.
   * @param {string} session
   * @param {Host} host
   */
  async parentOf(session, host) {
    if (this.get(session).parent === undefined) {
      const info = await this.#ask(host.lookUp(session));
      // opencode's client hands over whatever answered, such as an error.
      if (info?.id === session) this.learn(session, { parent: info.parentID ?? null });
    }
    return this.get(session).parent;
  }

  /**
   * Gives the environment of the client behind the session's main session, if opencode keeps one.
   * @param {string} session
   * @param {Host} host
   * @returns {Promise<Environment | undefined>}
   */
  async environmentOf(session, host) {
    if (!host.environment) return undefined;
    const parent = await this.parentOf(session, host);
    if (parent) return this.environmentOf(parent, host);
    const environment = this.get(session).environment ?? this.#ask(host.environment(session));
    this.learn(session, { environment });
    return environment;
  }

  /**
   * Gives undefined if opencode fails to answer, or is too slow.
   * @template T
   * @param {Promise<T>} question
   * @returns {Promise<T | undefined>}
   */
  #ask(question) {
    return new Promise((resolve) => {
      const late = setPatientInterval(this.#lookupMs, () => done(undefined)).unref();
      const done = (/** @type {T | undefined} */ answer) => (clearInterval(late), resolve(answer));
      question.then(done, () => done(undefined));
    });
  }
}
