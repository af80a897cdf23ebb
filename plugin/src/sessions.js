// What is known of how recent sessions are related.
import { setTimeout as sleep } from "node:timers/promises";

/**
 * @typedef {object} Facts
 * @property {string | null} [parent] null for a main session; absent when unknown.
 * @property {boolean} [background] Whether its parent runs on beside it.
 */

/** Older sessions are looked up again, so memory does not grow with finished ones. */
const MAX_SESSIONS = 1000;

export class Sessions {
  /** @type {Map<string, Facts>} */
  #facts = new Map();
  #lookupMs;

  /** @param {number} lookupMs How long opencode may take to name a session's parent. */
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
   * Gives the session's parent, null if it has none, and undefined if that cannot be learnt.
   * @param {string} session
   * @param {(session: string) => Promise<{id?: string, parentID?: string} | undefined>} lookUp
   */
  async parentOf(session, lookUp) {
    if (this.get(session).parent === undefined) {
      const late = sleep(this.#lookupMs, undefined, { ref: false });
      const info = await Promise.race([lookUp(session).catch(() => undefined), late]);
      // Behind HTTP_PROXY, opencode's client may hand over anything.
      if (info?.id === session) this.learn(session, { parent: info.parentID ?? null });
    }
    return this.get(session).parent;
  }
}
