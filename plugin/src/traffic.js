// Follows model requests on their way to the provider and back. Neither line of opencode says when
// an answer has ended: 1.19 starts tools while it still streams, and ends a step only after them.
// Nor does the gate's hook see every try: not the retries of a title, nor those inside another plugin's fetch.
import { watchBody } from "./streams.js";
import { throttleOf } from "./throttle.js";

/** @import { Gate } from "./gate.js" */
/** @import { ModelRequest } from "./request.js" */

/** Tells a side request from its session's own. `watchFetch` takes it off the requests that it sees. */
const SIDE_HEADER = "x-capsvc-side";
/** Names the slot that a request holds, so that a `capsvc proxy` on its way does not count it again. */
const SLOT_HEADER = "x-capsvc-within";
/** Marks the plugin's own calls to opencode 1.19's server, which would otherwise go to HTTP_PROXY. */
export const DIRECT_HEADER = "x-capsvc-direct";

/**
 * Marks a request's headers so that `requestFor` knows it.
 * @param {ModelRequest} request
 * @param {Record<string, string>} headers
 */
export function markHeaders(request, headers) {
  if (request.description.side) headers[SIDE_HEADER] = request.key;
}

/** The header that names a request's slot at capsvc, if it has one. Each try has its own. @param {ModelRequest} request */
export function slotHeader({ ticket }) {
  return ticket?.settings.url ? { [SLOT_HEADER]: String(new URLSearchParams({ [ticket.pool.name]: ticket.id })) } : {};
}

/**
 * @param {ModelRequest} request
 * @param {Headers} headers
 */
export function setSlotHeader(request, headers) {
  for (const [name, value] of Object.entries(slotHeader(request))) headers.set(name, value);
}

/**
 * The admitted request that these headers belong to, if any.
 * @param {Gate} gate
 * @param {Headers} headers
 */
export function requestFor(gate, headers) {
  return gate.requestOf(headers.get(SIDE_HEADER) ?? headers.get("x-opencode-session-id") ?? "");
}

/**
 * Ends the request when its answer does. Gives the response to use in place of this one.
 * @param {ModelRequest} request
 * @param {Response} response
 * @param {AbortSignal | null} [signal] The one that opencode aborts to hang up.
 */
export function watchResponse(request, response, signal) {
  request.sent = true;
  if (!request.ticket || !response.ok || !response.body) {
    request.end(throttleOf(response));
    return response;
  }
  request.watched = true;
  return watchBody(response, request.signal, (cancelled) => (cancelled || signal?.aborted ? request.hungUp() : request.end()));
}

/** Has each model request that this process fetches hold a slot. Other fetches pass untouched. @param {Gate} gate */
export function watchFetch(gate) {
  globalThis.fetch = new Proxy(globalThis.fetch, {
    apply(fetch, self, [input, init]) {
      const given = init?.headers ?? input?.headers;
      const headers = readHeaders(given);
      if (headers.has(DIRECT_HEADER)) return Reflect.apply(fetch, self, [input, { ...init, proxy: false }]);
      const request = requestFor(gate, headers);
      if (!request) return Reflect.apply(fetch, self, [input, init]);
      headers.delete(SIDE_HEADER);
      // Another plugin's wrapper may lie under this one, and expect headers in the form that opencode gives them.
      const send = (/** @type {AbortSignal} */ signal) =>
        fetch(input, { ...init, signal, headers: given instanceof Headers ? headers : Object.fromEntries(headers) });
      return fetchInSlot(gate, request, headers, init?.signal ?? input?.signal, send);
    },
  });
}

/**
 * Resolves when a try at this request may be sent. The first goes at once, and each other queues again.
 * @param {Gate} gate
 * @param {ModelRequest} request
 * @param {AbortSignal | null} [signal]
 */
export async function nextTry(gate, request, signal) {
  // One piece of work has one slot, so two tries at once go one after the other.
  while (request.watched || request.state === "at the gate") {
    await request.ended;
    request = gate.requestOf(request.key) ?? request;
  }
  signal?.throwIfAborted();
  return request.sent || request.state === "ended" ? gate.readmit(request, signal) : request;
}

/**
 * @param {Gate} gate
 * @param {ModelRequest} request
 * @param {Headers} headers
 * @param {AbortSignal | null | undefined} signal
 * @param {(signal: AbortSignal) => Promise<Response>} send
 */
async function fetchInSlot(gate, request, headers, signal, send) {
  // Another fetch may take the try between its admission and this line.
  do request = await nextTry(gate, request, signal);
  while (request.sent);
  request.sent = request.watched = true;
  setSlotHeader(request, headers);
  try {
    const response = await send(AbortSignal.any(signal ? [signal, request.signal] : [request.signal]));
    return watchResponse(request, response, signal);
  } catch (error) {
    if (signal?.aborted) request.hungUp();
    else request.end();
    throw error;
  }
}

/** @param {any} given */
function readHeaders(given) {
  try {
    return new Headers(given);
  } catch {
    return new Headers(); // They fail the fetch too, and its caller gets that error.
  }
}
