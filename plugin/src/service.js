// What this process knows of one capsvc: the kind of each pool, and whether it answers.
import { isRefusal, send, TIMEOUT_MS } from "./call.js";
import { Pool } from "./pool.js";
import { setPatientInterval } from "./timers.js";

/** @import { Failure } from "./call.js" */

/** @typedef {"subagent" | "request"} Per What a slot is held for. */

export class Service {
  /** When calls began to fail, in whichever pool. Unset while they are answered. @type {number | undefined} */
  failingSince;
  /** Set while capsvc refuses to say the kind of its pools. @type {Failure | undefined} */
  refusal;
  /** Resolves once capsvc has been asked for the first time, whether or not it answered. @type {Promise<void> | undefined} */
  firstPoll;
  /** @type {Map<string, Pool>} */
  #pools = new Map();
  /** @type {{default?: Per, pools?: Record<string, Per>}} */
  #per = {};
  #pollFailed = false;
  #onPerChange;

  /**
   * @param {{url: string, token: string}} address With no url, the cap is kept in this process.
   * @param {() => void} onPerChange Called when a pool in use becomes the other kind.
   */
  constructor({ url, token }, onPerChange) {
    this.url = url;
    this.token = token;
    this.#onPerChange = onPerChange;
  }

  /** @param {string} name */
  pool(name) {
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
    this.#onPerChange();
  }

  /** @param {number} awayMs How long `firstPoll` waits for a silent capsvc. */
  start(awayMs) {
    this.firstPoll = new Promise((resolve) => {
      const done = () => resolve(clearInterval(timer));
      const timer = setPatientInterval(awayMs, done).unref();
      void this.poll().then(done);
    });
  }

  /** Asks capsvc for the kind of each pool. If it does not say, what is known stands. */
  async poll() {
    if (!this.url) return;
    const began = performance.now();
    const accepts = (/** @type {number} */ code, /** @type {any} */ body) => code === 200 && typeof body?.auth === "string";
    const { answer, failure } = await send(this, { path: "/v1/me", timeoutMs: TIMEOUT_MS, accepts });
    if (failure?.kind === "outage") {
      this.#pollFailed = true;
      this.failingSince ??= began;
    }
    this.refusal = failure && isRefusal(failure) ? failure : undefined;
    if (failure) return;
    // capsvc answers this from memory, even while Redis is away. So it ends only an outage that it saw too.
    if (this.#pollFailed) for (const pool of this.#pools.values()) pool.noteAnswer();
    this.#pollFailed = false;
    this.failingSince = undefined;
    this.#per = answer.per ?? {};
    for (const pool of this.#pools.values()) this.setPer(pool, this.#perOf(pool.name));
  }

  /** @param {string} name */
  #perOf(name) {
    const { pools, default: usual = "subagent" } = this.#per;
    return pools && Object.hasOwn(pools, name) ? pools[name] : usual;
  }
}
