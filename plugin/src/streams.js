// Learns when a response's body has ended.

/**
 * Gives a response like this one, and calls `onEnd` once its body has arrived, broken off or been
 * cancelled. The body is read as fast as it comes, so a slow reader holds no slot. Cancelling it
 * closes the connection, which a `clone()` would keep open.
 * @param {Response} response It must have a body.
 * @param {AbortSignal} signal Breaks the body off.
 * @param {(cancelled: boolean) => void} onEnd
 */
export function watchBody(response, signal, onEnd) {
  let cancelled = false;
  const reader = /** @type {ReadableStream<Uint8Array>} */ (response.body).getReader();
  const close = () => reader.cancel().catch(() => {});
  const body = new ReadableStream({
    start(controller) {
      void copy(controller).finally(() => onEnd(cancelled));
    },
    cancel() {
      cancelled = true;
      return close();
    },
  });

  /** @param {ReadableStreamDefaultController<Uint8Array>} controller */
  async function copy(controller) {
    if (signal.aborted) void close();
    signal.addEventListener("abort", close);
    try {
      for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) controller.enqueue(chunk.value);
      signal.throwIfAborted();
      controller.close();
    } catch (error) {
      controller.error(error); // This does nothing once the reader has cancelled.
    }
  }

  const { url, redirected, type } = response;
  return Object.defineProperties(new Response(body, response), { url: { value: url }, redirected: { value: redirected }, type: { value: type } });
}
