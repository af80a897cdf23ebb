// Lets sibling subagents through in the order they were asked for. A parent calls for a, b and c,
// but opencode may bring c to the gate first: c then waits there until a and b have come.
import { setPatientInterval } from "./timers.js";

/**
 * @typedef {object} Entry
 * @property {string} key A child's session id, or the id of the tool call that will start it.
 * @property {() => void} [go] Set once the child is at the gate.
 *
 * @typedef {{entries: Entry[], timer?: NodeJS.Timeout}} Siblings
 */

export class SiblingOrder {
  /** By parent. @type {Map<string, Siblings>} */
  #families = new Map();
  #patienceMs;

  /** @param {number} patienceMs How long nothing may happen before the absent are skipped. */
  constructor(patienceMs) {
    this.#patienceMs = patienceMs;
  }

  /**
   * Has later siblings wait for a child that is on its way.
   * @param {string} parent
   * @param {string} key
   */
  expect(parent, key) {
    const siblings = this.#families.get(parent) ?? { entries: [] };
    this.#families.set(parent, siblings);
    let entry = siblings.entries.find((entry) => entry.key === key);
    if (!entry) siblings.entries.push((entry = { key }));
    this.#advance(parent);
    return entry;
  }

  /**
   * Replaces a tool call with the child it started, which may be at the gate already.
   * @param {string} parent
   * @param {string} call
   * @param {string} child
   */
  link(parent, call, child) {
    const entries = this.#families.get(parent)?.entries ?? [];
    const entry = entries.find(({ key }) => key === call);
    if (!entry) return;
    const early = entries.findIndex(({ key }) => key === child);
    Object.assign(entry, { key: child }, early >= 0 && entries.splice(early, 1)[0]);
    this.#advance(parent);
  }

  /**
   * Forgets a child that will not come. If it is at the gate, it is let go.
   * @param {string} parent
   * @param {string} key
   */
  drop(parent, key) {
    const entries = this.#families.get(parent)?.entries ?? [];
    const index = entries.findIndex((entry) => entry.key === key);
    if (index < 0) return;
    entries.splice(index, 1)[0].go?.();
    this.#advance(parent);
  }

  /**
   * Resolves when no sibling that was asked for earlier is still on its way.
   * @param {string} parent
   * @param {string} child
   * @returns {Promise<void>}
   */
  waitForEarlier(parent, child) {
    return new Promise((resolve) => {
      this.expect(parent, child).go = resolve;
      // The caller must be awaiting by then, or the siblings it lets go would resume before it.
      queueMicrotask(() => this.#advance(parent));
    });
  }

  /** @param {string} parent */
  #advance(parent) {
    const siblings = this.#families.get(parent);
    if (!siblings) return;
    while (siblings.entries[0]?.go) siblings.entries.shift()?.go?.();
    clearInterval(siblings.timer);
    if (!siblings.entries.length) return void this.#families.delete(parent);
    siblings.timer = setPatientInterval(this.#patienceMs, () => {
      siblings.entries = siblings.entries.filter((entry) => entry.go);
      this.#advance(parent);
    });
  }
}
