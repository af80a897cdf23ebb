// A request for one slot, as this process knows it.
import { randomUUID } from "node:crypto";

/** @import { Failure } from "./call.js" */
/** @import { Settings } from "./options.js" */
/** @import { Pool } from "./pool.js" */
/** @import { Status } from "./protocol.js" */

/**
 * @typedef {"high" | "normal" | "low"} Priority
 *
 * @typedef {object} TicketFields
 * @property {Settings} settings
 * @property {Pool} pool
 * @property {string} model
 * @property {string} label
 * @property {Priority} [priority]
 * @property {number} [userCap]
 * @property {string} [within] The ticket of the `capsvc run` that lends its slot.
 * @property {boolean} [main] Whether a main session waits for it, and so must not wait for an outage to end.
 * @property {number} [sequence] Its order among this process's tickets, while it has no place.
 * @property {number} [place] Its order in capsvc.
 * @property {boolean} [begun] Whether its work has made a request before.
 *
 * @typedef {object} Loss Why a ticket finished without being released.
 * @property {Failure["kind"] | "evicted" | "cancelled"} kind
 * @property {string} [detail]
 */

const DEFAULT_LEASE_MS = 30_000;
const PRIORITIES = ["high", "normal", "low"];

export class Ticket {
  id = randomUUID();
  createdAt = performance.now();
  /** @type {"waiting" | "held" | "finished"} */
  state = "waiting";
  /** capsvc's last word on it. @type {Status | undefined} */
  status;
  /** Set on a waiter while calls to its pool fail, be they its own or not. @type {Failure | undefined} */
  failure;
  /** @type {Loss | undefined} */
  loss;
  /** Set while a holder must queue again before its next model request. */
  over = false;
  /** When its lease was last checked, on the wall clock, which also runs while the machine sleeps. */
  checkedAt = Date.now();
  /** @type {Set<() => void>} */
  #watchers = new Set();

  /** @param {TicketFields} fields */
  constructor({ settings, pool, model, label, priority = "normal", userCap, within, main = false, sequence = 0, place, begun = false }) {
    this.settings = settings;
    this.pool = pool;
    this.model = model;
    this.label = label;
    this.priority = priority;
    this.userCap = userCap;
    this.within = within;
    this.main = main;
    this.sequence = sequence;
    this.place = place;
    this.begun = begun;
  }

  get leaseMs() {
    return this.status?.lease_ms || DEFAULT_LEASE_MS;
  }

  /** Whether the process was suspended for so long that the slot may be someone else's. */
  get stale() {
    return Boolean(this.settings.url) && Date.now() - this.checkedAt > this.leaseMs;
  }

  /** Whether it has its place in the queue, or has tried for one in vain. */
  get queued() {
    return !this.settings.url || this.state !== "waiting" || Boolean(this.status ?? this.failure);
  }

  /** Whether capsvc last said that it holds a slot. */
  get granted() {
    return this.status?.state === "held";
  }

  /** Whether it is a waiter that capsvc gives no answer to. */
  get cutOff() {
    return this.failure?.kind === "outage";
  }

  /**
   * Resolves once `test` holds, or the ticket has finished.
   * @param {() => boolean} test
   * @returns {Promise<void>}
   */
  until(test) {
    return new Promise((resolve) => {
      const watcher = () => {
        if (this.state !== "finished" && !test()) return;
        this.#watchers.delete(watcher);
        resolve();
      };
      this.#watchers.add(watcher);
      watcher();
    });
  }

  /** @param {Partial<Pick<Ticket, "state" | "status" | "failure" | "loss" | "over" | "place" | "checkedAt">>} change */
  update(change) {
    if (this.state === "finished") return;
    Object.assign(this, change);
    for (const watcher of this.#watchers) watcher();
  }
}

/**
 * Sorts tickets as capsvc will serve them. Those that share a place stay in the order they came.
 * @param {Ticket} a
 * @param {Ticket} b
 */
export function byQueueOrder(a, b) {
  const last = Number.MAX_SAFE_INTEGER;
  const byPriority = PRIORITIES.indexOf(a.priority) - PRIORITIES.indexOf(b.priority);
  return byPriority || (a.place ?? last) - (b.place ?? last) || (a.place ? 0 : a.sequence - b.sequence);
}
