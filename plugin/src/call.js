// One HTTP call to capsvc, and what its answer means.
import manifest from "../package.json" with { type: "json" };

/**
 * @typedef {object} Failure A call that capsvc did not serve.
 * @property {"outage" | "limit" | "token" | "request"} kind The first two may pass; the others are refusals.
 * @property {string} detail Safe to show: one line, and never the token.
 *
 * @typedef {object} Call
 * @property {string} path
 * @property {object} [body] With none, the call is a GET.
 * @property {number} timeoutMs
 * @property {AbortSignal} [signal] Hangs up.
 * @property {(code: number, body: any) => boolean} accepts Whether this is the answer that the call is for.
 */

/**
 * @template T
 * @typedef {{answer: T, failure?: undefined} | {answer?: undefined, failure: Failure}} Reply
 */

/** How long an answer may take, beyond the time that its call asked to park. */
export const TIMEOUT_MS = 5000;
/** @type {Failure} */
export const SILENCE = { kind: "outage", detail: "no answer in time" };

const LOOPBACK = /^https?:\/\/(localhost|127(\.\d+){3}|\[::1\])([:/]|$)/;

/**
 * capsvc's own errors, by status and code. A gateway may send the same statuses, for example in
 * the middle of a deployment, and those count as an outage.
 * @type {Record<string, Failure["kind"]>}
 */
const ERRORS = {
  "400 bad_request": "request",
  "401 unauthorized": "token",
  "403 forbidden": "token",
  "404 not_found": "request",
  "405 method_not_allowed": "request",
  "413 too_large": "request",
  "429 limit": "limit",
};

/** What a failed connection's code means, under Bun and under Node. @type {[RegExp, string][]} */
const CAUSES = [
  [/ALTNAME/, "its certificate is for another name: correct the url"],
  [/CERT_(HAS_EXPIRED|NOT_YET_VALID)/, "its certificate is out of date: renew it, or check this machine's clock"],
  [/CERT(?!IFICATE_VERIFICATION)|LEAF_SIGNATURE/, "its certificate is not trusted: set NODE_EXTRA_CA_CERTS to the file of its CA"],
  [/SSL|TLS|EPROTO|CERT/, "TLS failed: check whether the url should start with http://"],
  [/ENOTFOUND|EAI_AGAIN|DNS/, "its name was not found: correct the url, or join its network"],
  [/ECONNREFUSED|ConnectionRefused/, "the connection was refused: start capsvc, or correct the url"],
];

/**
 * Never rejects.
 * @param {{url: string, token: string, failingSince?: number}} service
 * @param {Call} call
 * @returns {Promise<Reply<any>>}
 */
export async function send({ url, token, failingSince }, { path, body, timeoutMs, signal, accepts }) {
  const control = new AbortController();
  const timer = setTimeout(() => control.abort(), timeoutMs).unref();
  signal?.addEventListener("abort", () => control.abort());
  // Behind a TCP load balancer, a connection that is kept leads to the same broken replica every time.
  const reconnect = failingSince !== undefined;
  try {
    const response = await fetch(url + path, {
      method: body ? "POST" : "GET",
      headers: {
        "content-type": "application/json",
        "x-capsvc-client": `opencode/${manifest.version}`,
        ...(token && { authorization: `Bearer ${token}` }),
        ...(reconnect && { connection: "close" }),
      },
      ...(reconnect && { keepalive: false }),
      body: body && JSON.stringify(body),
      redirect: "manual",
      signal: control.signal,
      // Bun, which runs opencode, sends even loopback calls to HTTP_PROXY.
      ...(LOOPBACK.test(url) && { proxy: false }),
    });
    const answer = await response.json().catch(() => undefined);
    return accepts(response.status, answer) ? { answer } : { failure: explainAnswer(response.status, answer, token, url) };
  } catch (error) {
    return { failure: control.signal.aborted ? SILENCE : explainConnection(error, url) };
  } finally {
    clearTimeout(timer);
  }
}

/** Whether trying again is of no use. @param {Failure} failure */
export function isRefusal({ kind }) {
  return kind === "token" || kind === "request";
}

/**
 * Makes text one line of at most `bytes` bytes, without splitting a character.
 * @param {string} text
 * @param {number} bytes
 */
export function oneLine(text, bytes) {
  const room = new Uint8Array(bytes);
  const { written } = new TextEncoder().encodeInto(text.replace(/\p{Cc}/gu, " "), room);
  return new TextDecoder().decode(room.subarray(0, written));
}

/**
 * @param {number} code
 * @param {any} body
 * @param {string} token
 * @param {string} url
 * @returns {Failure}
 */
function explainAnswer(code, body, token, url) {
  const kind = ERRORS[`${code} ${body?.error}`];
  const explained = (kind || code >= 500) && typeof body?.message === "string";
  if (!explained) return { kind: "outage", detail: `HTTP ${code}, which is not an answer of capsvc's${proxyHint(url)}` };
  return { kind: kind ?? "outage", detail: oneLine(token ? body.message.replaceAll(token, "…") : body.message, 300) };
}

/**
 * An error's message may quote the call, token and all, so only its code is used.
 * @param {any} error
 * @param {string} url
 * @returns {Failure}
 */
function explainConnection(error, url) {
  const code = String(error?.cause?.code ?? error?.code ?? "no connection");
  return { kind: "outage", detail: (CAUSES.find(([pattern]) => pattern.test(code))?.[1] ?? code) + proxyHint(url) };
}

/** Names the variable that may have sent a call astray. Its value may hold a password. @param {string} url */
function proxyHint(url) {
  const variable = url.startsWith("https:") ? "HTTPS_PROXY" : "HTTP_PROXY";
  const isSet = process.env[variable] || process.env[variable.toLowerCase()];
  return isSet && !LOOPBACK.test(url) ? `; ${variable} is set, so check that NO_PROXY has ${new URL(url).hostname}` : "";
}
