// The work that is under way in this process: who waits for whom, and who queues where.

/** @import { Pool } from "./pool.js" */
/** @import { Sessions } from "./sessions.js" */
/** @import { Work } from "./work.js" */

/** With fewer siblings under way, each keeps its own place to the end. */
const SMALLEST_FAN_OUT = 4;

export class Family {
  /** By key: a session's own work has the session's id. @type {Map<string, Work>} */
  works = new Map();
  #lastSequence = 0;
  #sessions;

  /** @param {Sessions} sessions */
  constructor(sessions) {
    this.#sessions = sessions;
  }

  /** A session's side requests. @param {string} session */
  sidesOf(session) {
    return [...this.works.values()].filter(({ description }) => description.side && description.session === session);
  }

  /**
   * The work that cannot go on until this has ended, nearest first.
   * @param {Work} work
   * @returns {Work[]}
   */
  waitingFor({ description: { session, side }, parent }) {
    const detached = side ? side === "title" : this.#sessions.get(session).background;
    const waiter = !detached && this.works.get((side ? session : parent) ?? "");
    return waiter ? [waiter, ...this.waitingFor(waiter)] : [];
  }

  /**
   * Where a new ticket queues: with the work that it continues, so that begun work finishes first.
   * @param {Work} work
   * @param {Pool} pool
   */
  orderOf(work, pool) {
    const perRequest = pool.per === "request";
    // In a request pool a main session is ahead of its subagents, which each have a place of their own.
    const ancestors = this.waitingFor(work).filter(({ main }) => !perRequest || !main || work.main);
    const continued = [work, ...ancestors].find(({ ticket }) => ticket);
    return {
      place: perRequest ? this.#placeOfRequest(work, pool, continued) : continued?.ticket?.place,
      sequence: continued?.ticket?.sequence ?? ++this.#lastSequence,
    };
  }

  /**
   * @param {Work} work
   * @param {Pool} pool
   * @param {Work | undefined} continued
   */
  #placeOfRequest(work, pool, continued) {
    const { side } = work.description;
    const place = continued?.ticket?.place;
    if (work.main && side !== "title") return this.#aheadOfSubagents(work, place);
    if (side || !place) return place;
    // Nested subagents that shared their parent's place would take the slot in rotation, and all begin at once.
    if (continued !== work) return place + ++continued.followers;
    return this.#placeAtEndOfFanOut(work, pool) ?? place;
  }

  /**
   * If begun work always went first, the last few of a fan-out would begin when the rest had finished,
   * and then leave the provider idle during their tools. So once few are left to begin, the
   * siblings all take the place of the last one, where they are served as they come.
   * @param {Work} work
   * @param {Pool} pool
   */
  #placeAtEndOfFanOut({ parent }, pool) {
    const siblings = [...this.works.values()].filter((other) => other.parent === parent && !other.description.side && other.ticket?.pool === pool);
    const begun = siblings.filter((sibling) => sibling.begun).length;
    if (!parent || begun < SMALLEST_FAN_OUT || siblings.length - begun > begun / 2) return undefined;
    return Math.max(...siblings.map(({ ticket }) => ticket?.place ?? 0));
  }

  /**
   * A background subagent may be older than its main session's present work.
   * @param {Work} main
   * @param {number | undefined} place
   */
  #aheadOfSubagents(main, place) {
    for (const { ticket, parent } of this.works.values()) {
      if (ticket?.place && parent && this.#sessions.rootOf(parent) === main.root) place = Math.min(place ?? Infinity, ticket.place - 1);
    }
    return place;
  }
}
