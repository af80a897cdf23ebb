// One call to capsvc, and what its answer means.

/** @import { Settings } from "./options.js" */
/** @import { Ticket } from "./ticket.js" */

/**
 * @typedef {object} Status Where a ticket stands, as capsvc tells it.
 * @property {"waiting" | "held" | "released" | "ended"} state
 * @property {string} [reason]
 * @property {number} [position]
 * @property {number} [cap]
 * @property {number} [held]
 * @property {number} [place]
 * @property {number} [lease_ms]
 * @property {boolean} [over]
 *
 * @typedef {object} Failure A call that gave no status.
 * @property {"outage" | "limit" | "token" | "request"} kind The first two may pass; the others are refusals.
 * @property {string} detail Safe to show: one line, and never the token.
 *
 * @typedef {{status: Status, failure?: undefined} | {status?: undefined, failure: Failure}} Reply
 */

/** How long an answer may take, beyond the time the call asked to park. */
export const TIMEOUT_MS = 5000;
const LOOPBACK = /^https?:\/\/(localhost|127(\.\d+){3}|\[::1\])([:/]|$)/;

/** The HTTP status that each state must come with. */
const CODES = { held: 200, waiting: 202, released: 410, ended: 410 };
const RELEASE_CODES = { released: 200, ended: 200 };

/**
 * Never rejects. Aborting `call` hangs up.
 * @param {"acquire" | "renew" | "release"} verb
 * @param {Ticket} ticket
 * @param {number} waitMs
 * @param {AbortController} call
 * @returns {Promise<Reply>}
 */
export async function send(verb, ticket, waitMs, call) {
  const { url, token } = ticket.settings;
  const timer = setTimeout(() => call.abort(), waitMs + TIMEOUT_MS);
  try {
    const response = await fetch(`${url}/v1/${verb}`, {
      method: "POST",
      headers: { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) },
      body: JSON.stringify(verb === "release" ? identify(ticket) : describe(ticket, waitMs)),
      redirect: "manual",
      signal: call.signal,
      // Bun, which runs opencode, sends even loopback requests to HTTP_PROXY.
      ...(LOOPBACK.test(url) && { proxy: false }),
    });
    const body = await response.json().catch(() => undefined);
    return interpret(response.status, body, verb === "release" ? RELEASE_CODES : CODES, ticket.settings);
  } catch (error) {
    // An error's message may quote the request, so only its code is kept.
    const { code, cause } = /** @type {{code?: unknown, cause?: {code?: unknown}}} */ (error);
    const detail = call.signal.aborted ? "no answer in time" : String(cause?.code ?? code ?? "no connection");
    return { failure: { kind: "outage", detail } };
  } finally {
    clearTimeout(timer);
  }
}

/** @param {Ticket} ticket */
function identify({ pool, id }) {
  return { pool: fit(pool, 128), id };
}

/**
 * This is all that leaves the machine.
 * @param {Ticket} ticket
 * @param {number} waitMs
 */
function describe(ticket, waitMs) {
  const { settings, model, label, place } = ticket;
  const names = { user: fit(settings.user, 128), model: fit(model, 256), label: fit(label, 256) };
  return { ...identify(ticket), ...names, user_cap: settings.max, place, wait_ms: waitMs };
}

/**
 * @param {number} code
 * @param {any} body
 * @param {Record<string, number>} codes
 * @param {Settings} settings
 * @returns {Reply}
 */
function interpret(code, body, codes, { token }) {
  if (codes[body?.state] === code) return { status: body };
  const explained = typeof body?.error === "string" && typeof body.message === "string";
  const message = explained && fit(token ? body.message.replaceAll(token, "…") : body.message, 300);
  const detail = message || `HTTP ${code}, which is not an answer of capsvc's`;
  if (code === 429) return { failure: { kind: "limit", detail } };
  if (code === 401 || code === 403) return { failure: { kind: "token", detail } };
  // A 404 that capsvc did not write may be a proxy's, in the middle of a deployment.
  return { failure: { kind: explained && code >= 400 && code < 500 ? "request" : "outage", detail } };
}

/**
 * Makes text one line of at most `bytes` bytes, without splitting a character.
 * @param {string} text
 * @param {number} bytes
 */
function fit(text, bytes) {
  const room = new Uint8Array(bytes);
  const { written } = new TextEncoder().encodeInto(text.replace(/\p{Cc}/gu, " "), room);
  return new TextDecoder().decode(room.subarray(0, written));
}
