// What this process knows of one capsvc: the kind of each pool, its other names, and whether it answers.
import { oneLine, send, TIMEOUT_MS } from "./call.js";
import { Pool } from "./pool.js";
import { setPatientInterval } from "./timers.js";

/** @import { Reply } from "./call.js" */

/** @typedef {"subagent" | "request"} Per What a slot is held for. */

export class Service {
  /** When calls began to fail, in whichever pool. Unset while they are answered. @type {number | undefined} */
  failingSince;
  /** Resolves once capsvc has been asked for the first time, whether or not it answered. @type {Promise<void> | undefined} */
  firstPoll;
  /** Whether any poll has ended. */
  polled = false;
  /** @type {Map<string, Pool>} */
  #pools = new Map();
  /** @type {{default?: Per, pools?: Record<string, Per>}} */
  #per = {};
  /** The pool that each alias means. @type {Map<string, string>} */
  #aliases = new Map();
  #pollFailed = false;
  #onChange;

  /**
   * @param {{url: string, token: string}} address With no url, the cap is kept in this process.
   * @param {() => void} onChange Called when a pool may have become the other kind, or a name may mean another pool.
   */
  constructor({ url, token }, onChange) {
    this.url = url;
    this.token = token;
    this.#onChange = onChange;
  }

  /** @param {string} given A pool's name, or an alias of it. */
  pool(given) {
    const name = this.#aliases.get(given) ?? given;
    const pool = this.#pools.get(name) ?? new Pool(this, name, this.#perOf(name));
    this.#pools.set(name, pool);
    return pool;
  }

  /**
   * @param {Pool} pool
   * @param {Per | undefined} per
   */
  setPer(pool, per) {
    if (!per || per === pool.per) return;
    pool.per = per;
    this.#onChange();
  }

  /**
   * @param {Promise<unknown>} poll
   * @param {number} awayMs How long `firstPoll` waits for a silent capsvc.
   */
  setFirstPoll(poll, awayMs) {
    this.firstPoll = new Promise((resolve) => {
      const done = () => resolve(clearInterval(timer));
      const timer = setPatientInterval(awayMs, done).unref();
      void poll.then(done);
    });
  }

  /**
   * Asks capsvc about its pools, and for the name that it knows the user by. If it does not say, what is known stands.
   * @param {string} user
   * @returns {Promise<Reply<{user?: string}>>}
   */
  async poll(user) {
    const began = performance.now();
    const accepts = (/** @type {number} */ code, /** @type {any} */ body) => code === 200 && typeof body?.auth === "string";
    const reply = await send(this, { path: `/v1/me?user=${encodeURIComponent(oneLine(user, 128))}`, timeoutMs: TIMEOUT_MS, accepts });
    const { answer, failure } = reply;
    this.polled = true;
    if (failure?.kind === "outage") {
      this.#pollFailed = true;
      this.failingSince ??= began;
    }
    if (failure) return reply;
    // capsvc answers this from memory, even while Redis is away. So it ends only an outage that it saw too.
    if (this.#pollFailed) for (const pool of this.#pools.values()) pool.noteAnswer();
    this.#pollFailed = false;
    this.failingSince = undefined;
    this.#per = answer.per ?? {};
    this.#aliases = new Map(Object.entries(answer.aliases ?? {}));
    for (const pool of this.#pools.values()) pool.per = this.#perOf(pool.name);
    this.#onChange();
    return reply;
  }

  /** @param {string} name */
  #perOf(name) {
    const { pools, default: usual = "subagent" } = this.#per;
    return pools && Object.hasOwn(pools, name) ? pools[name] : usual;
  }
}
