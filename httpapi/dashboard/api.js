// The service's HTTP API, as far as the dashboard uses it.

/**
 * @typedef {object} Entry
 * @property {string} id
 * @property {string} user
 * @property {string} model
 * @property {string} label
 * @property {number} waited_ms
 * @property {number} held_ms
 * @property {number} [ago_ms]
 * @property {number} [position]
 * @property {string} [priority] Absent if normal.
 * @property {string} [reason]
 * @property {string} [why] The reason for a wait, as a sentence.
 *
 * @typedef {object} Pool
 * @property {string} name
 * @property {number} cap
 * @property {number} held
 * @property {number} waiting
 * @property {string} order
 * @property {string} per
 * @property {number} [user_cap]
 * @property {string} [rate]
 * @property {boolean} adapt
 * @property {boolean} paused
 * @property {boolean} recovering
 * @property {string} [problem] Why the pool cannot be read. Only its name is then known.
 * @property {boolean} [unconfigured] No flag or stored setting names it.
 * @property {string[]} [aliases]
 * @property {Record<SettingName, string>} source
 * @property {Partial<Record<SettingName, Value>> & {models?: Record<string, number>}} [flags] What each setting goes back to.
 * @property {Model[]} models
 * @property {Entry[]} holders
 * @property {Entry[]} queue
 * @property {Entry[]} recent
 *
 * @typedef {object} Model
 * @property {string} name
 * @property {number} [cap]
 * @property {string} [source] Of its cap.
 * @property {number} held
 * @property {number} waiting
 * @property {number} [limit] Learned from the provider's refusals.
 * @property {number} [cooldown_ms]
 * @property {string} [note]
 *
 * @typedef {object} Usage
 * @property {number} from_ms
 * @property {number} to_ms
 * @property {number} step_ms
 * @property {PoolUsage[]} pools
 *
 * @typedef {object} PoolUsage
 * @property {string} name
 * @property {number} grants
 * @property {number} throttled
 * @property {number} held_ms
 * @property {number} wait_p50_ms
 * @property {number} wait_p95_ms
 * @property {UserUsage[]} users Whoever held most is first.
 * @property {Step[]} series It lacks the steps in which the pool was idle.
 *
 * @typedef {object} Step
 * @property {number} at_ms
 * @property {number} throttled
 * @property {number} held_ms
 * @property {number} peak_held
 * @property {number} peak_waiting
 * @property {number} wait_p95_ms
 * @property {number} cap
 * @property {number} [limit] The lowest learned limit.
 *
 * @typedef {{user: string, grants: number, held_ms: number, waited_ms: number}} UserUsage
 * @typedef {{user: string, program: string, version?: string, ago_ms: number}} Client
 * @typedef {"cap" | "per" | "order" | "user_cap" | "rate" | "adapt"} SettingName
 * @typedef {string | number | boolean} Value
 * @typedef {{user: string, admin: boolean, auth: string, version: string, plugin: string}} Me
 * @typedef {Partial<Record<SettingName | "paused", Value | null>> & {models?: Record<string, Value | null>}} Patch
 */

/** Keeps a proxy's path prefix, and drops a password in the address, which fetch refuses. */
export const serviceURL = location.origin + location.pathname.replace(/\/[^/]*$/, "");

/** A refusal or failure whose message is fit to show. Its status is 0 if nothing answered. */
export class CallError extends Error {
  /**
   * @param {string} message
   * @param {number} status
   * @param {string} [code] Given if the answer was capsvc's own.
   */
  constructor(message, status, code) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

/** Tells of each change that this page has made, as an event whose detail is when it was sent. */
export const changes = new EventTarget();

/**
 * @param {string} path
 * @param {RequestInit} [options]
 */
async function send(path, options) {
  const response = await fetch(serviceURL + path, { ...options, signal: AbortSignal.timeout(10_000) }).catch(() => {
    throw new CallError("capsvc did not answer.", 0);
  });
  const answer = await response.json().catch(() => null);
  if ((response.ok && answer) || response.status === 304) return { answer, headers: response.headers };
  throw new CallError(answer?.message ?? `Unexpected answer (HTTP ${response.status}).`, response.status, answer?.error);
}

/**
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 */
const call = async (method, path, body) => (await send(path, { method, body: JSON.stringify(body) })).answer;

/** @type {typeof call} */
async function change(method, path, body) {
  const sentAt = performance.now();
  const answer = await call(method, path, body);
  changes.dispatchEvent(new CustomEvent("change", { detail: sentAt }));
  return answer;
}

/**
 * A browser would resolve "." or ".." in the path. The service trims the space that prevents that.
 * @param {string} name
 */
const pathOfPool = (name) => `/v1/pools/${encodeURIComponent(name.replace(/^\./, " ."))}`;

/**
 * The latest snapshot. It comes with no pools if it is still the one with the given tag.
 * @param {string} tag
 * @returns {Promise<{pools?: Pool[], tag: string, ageMS: number}>}
 */
export async function getOverview(tag) {
  const { answer, headers } = await send("/v1/overview", { headers: tag ? { "If-None-Match": tag } : {} });
  return { pools: answer?.pools, tag: headers.get("ETag") ?? "", ageMS: Number(headers.get("X-Capsvc-Age-Ms")) };
}

/** @type {() => Promise<Me>} */
export const whoAmI = () => call("GET", "/v1/me");

/** @type {() => Promise<{clients: Client[], unseen: string[]}>} */
export const getClients = () => call("GET", "/v1/clients");

/** @type {(query: Record<string, string>) => Promise<Usage>} */
export const getUsage = (query) => call("GET", `/v1/usage?${new URLSearchParams(query)}`);

/** @type {(name: string, patch: Patch) => Promise<Pool>} */
export const patchPool = (name, patch) => change("PATCH", pathOfPool(name), patch);

/** @type {(name: string) => Promise<unknown>} */
export const removePool = (name) => change("DELETE", pathOfPool(name));

/** @type {(pool: string, target: {id: string} | {user: string}) => Promise<number>} */
export const evict = async (pool, target) => (await change("POST", "/v1/evict", { pool, ...target })).evicted;

/** @type {(pool: string, user: string) => Promise<number>} */
export const countTickets = async (pool, user) => (await call("POST", "/v1/evict", { pool, user, dry_run: true })).evicted;

/** @param {Pool} pool */
export const hasTraffic = (pool) => pool.held + pool.waiting + pool.recent.length > 0;

/**
 * How many of a pool's tickets are too far down its lists for the snapshot.
 * @param {Pool} pool
 */
export const unlisted = (pool) => pool.held - pool.holders.length + pool.waiting - pool.queue.length;
