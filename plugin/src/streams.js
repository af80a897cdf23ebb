// Learns when a model's answer has ended, where opencode does not say.

/**
 * Resolves when the body has arrived or broken off. The response itself is left for its owner.
 * @param {Response} response
 */
export async function bodyEnd(response) {
  await response.clone().body?.pipeTo(new WritableStream()).catch(() => {});
}

/**
 * Shows `observe` each request that this process fetches. Requests and responses pass unchanged.
 * @param {(headers: Headers, response: Promise<Response>) => void} observe
 */
export function watchFetch(observe) {
  globalThis.fetch = new Proxy(globalThis.fetch, {
    apply(fetch, self, [input, init]) {
      const response = Reflect.apply(fetch, self, [input, init]);
      try {
        observe(new Headers(init?.headers ?? input?.headers), response);
      } catch {
        // Headers that cannot be read fail the fetch too, and its caller gets that error.
      }
      return response;
    },
  });
}
