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
 * @property {Record<SettingName, string>} source
 * @property {Model[]} models
 * @property {Entry[]} holders
 * @property {Entry[]} queue
 * @property {Entry[]} recent
 *
 * @typedef {object} Model
 * @property {string} name
 * @property {number} [cap]
 * @property {number} held
 * @property {number} waiting
 * @property {number} [limit] Learned from the provider's refusals.
 * @property {number} [cooldown_ms]
 * @property {string} [note]
 *
 * @typedef {"cap" | "per" | "order" | "user_cap" | "rate" | "adapt"} SettingName
 * @typedef {{user: string, admin: boolean, auth: string, version: string, plugin: string}} Me
 * @typedef {Partial<Record<SettingName | "paused", string | number | boolean | null>>} Patch
 */

/** Keeps a proxy's path prefix, and drops a password in the address, which fetch refuses. */
export const serviceURL = location.origin + location.pathname.replace(/\/[^/]*$/, "");

/** A refusal or failure whose message is fit to show. Its status is 0 if nothing answered. */
export class CallError extends Error {
  /**
   * @param {string} message
   * @param {number} status
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 */
async function call(method, path, body) {
  const options = { method, body: JSON.stringify(body), signal: AbortSignal.timeout(10_000) };
  const response = await fetch(serviceURL + path, options).catch(() => {
    throw new CallError("capsvc did not answer.", 0);
  });
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  throw new CallError(answer?.message ?? `Unexpected answer (HTTP ${response.status}).`, response.status);
}

/** @param {Pool} pool */
export const hasTraffic = (pool) => pool.held + pool.waiting + pool.recent.length > 0;

/** @returns {Promise<Me>} */
export const whoAmI = () => call("GET", "/v1/me");

/**
 * @param {string} name
 * @param {Patch} patch
 * @returns {Promise<Pool>}
 */
export function patchPool(name, patch) {
  // A browser would resolve "." or ".." in the path. The service trims the space that prevents that.
  return call("PATCH", `/v1/pools/${encodeURIComponent(name.replace(/^\./, " ."))}`, patch);
}

/** @param {{pool: string, id?: string, user?: string}} eviction */
export const evict = (eviction) => call("POST", "/v1/evict", eviction);

/**
 * The address of a pool's longer lists, as text.
 * @param {string} pool
 */
export const listingURL = (pool) => `${serviceURL}/slots?${new URLSearchParams({ pool, limit: "1000", format: "text" })}`;
