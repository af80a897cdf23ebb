// The work that is under way in this process: who waits for whom, and who queues where.

/** @import { Pool } from "./pool.js" */
/** @import { Sessions } from "./sessions.js" */
/** @import { Work } from "./work.js" */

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
    let place = continued?.ticket?.place;
    // Nested subagents that shared one place would take the slot in rotation, and all begin at once.
    if (perRequest && place && continued && continued !== work && !work.description.side) place += ++continued.followers;
    if (perRequest && work.main && work.description.side !== "title") place = this.#aheadOfSubagents(work, place);
    return { place, sequence: continued?.ticket?.sequence ?? ++this.#lastSequence };
  }

  /**
   * A background subagent may be older than its main session's present work.
   * @param {Work} main
   * @param {number | undefined} place
   */
  #aheadOfSubagents(main, place) {
    for (const { ticket, parent } of this.works.values()) {
      if (ticket?.place && this.#descends(parent, main.description.session)) place = Math.min(place ?? Infinity, ticket.place - 1);
    }
    return place;
  }

  /**
   * @param {string | null | undefined} session
   * @param {string} root
   * @returns {boolean}
   */
  #descends(session, root) {
    return typeof session === "string" && (session === root || this.#descends(this.#sessions.get(session).parent, root));
  }
}
