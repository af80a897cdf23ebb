// One try at a model request, from the moment it reaches the gate until its answer has ended.

/** @import { Throttle } from "./throttle.js" */
/** @import { Ticket } from "./ticket.js" */

/**
 * @typedef {object} Description
 * @property {string} session
 * @property {string} provider
 * @property {string} model
 * @property {string} agent
 * @property {string} [side] The kind of a side request, such as "title". It may run beside the session's own requests.
 */

export class ModelRequest {
  /** @type {"at the gate" | "in flight" | "ended"} */
  state = "at the gate";
  /** When it entered its present state, on the wall clock, which opencode's events use too. */
  since = Date.now();
  /** The ticket of the slot that it holds while in flight, if it is counted. @type {Ticket | undefined} */
  ticket;
  /** Whether a person is waiting for it: it is the first after their prompt. */
  prompted = false;
  /** Whether the plugin has seen it go to the provider. */
  sent = false;
  /** Whether the plugin is watching its connection. If not, opencode's events must say when it ends. */
  watched = false;
  /** @type {Throttle | undefined} */
  throttle;
  /** @type {() => void} */
  #resolve = () => {};
  /** @type {Promise<void>} */
  ended = new Promise((resolve) => (this.#resolve = resolve));
  #control = new AbortController();
  #stopMs;
  #onEnd;

  /**
   * @param {string} key Names its work at the gate.
   * @param {Description} description
   * @param {number} stopMs
   * @param {() => void} onEnd
   */
  constructor(key, description, stopMs, onEnd) {
    this.key = key;
    this.description = description;
    this.#stopMs = stopMs;
    this.#onEnd = onEnd;
  }

  /** Aborted when its connection must be closed. */
  get signal() {
    return this.#control.signal;
  }

  /** @param {Ticket} [ticket] */
  start(ticket) {
    this.state = "in flight";
    this.since = Date.now();
    this.ticket = ticket;
  }

  /** It is safe to repeat. @param {Throttle} [throttle] Set if the provider refused it for load. */
  end(throttle) {
    if (this.state === "ended") return;
    this.state = "ended";
    this.watched = false;
    this.throttle = throttle;
    this.#onEnd();
    this.#resolve();
  }

  /**
   * Notes that opencode has closed the connection. On Esc it does so a moment before it says that
   * the session is stopped, and a slot freed in between would start a sibling that is about to be
   * stopped too. So the request ends a little later, unless an event ends it first.
   */
  hungUp() {
    this.watched = false;
    if (this.description.side) this.end();
    else setTimeout(() => this.end(), this.#stopMs).unref();
  }

  /** Closes its connection, if the plugin is watching one. @param {Error} reason */
  abort(reason) {
    this.#control.abort(reason);
  }
}
