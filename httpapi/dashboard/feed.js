// Follows the service's event stream, for as long as the page is open.
import { CallError, serviceURL, whoAmI } from "./api.js";

/** @import { Me, Pool } from "./api.js" */

/**
 * @typedef {object} Listener
 * @property {(me: Me) => void} identified Called before each connection's first snapshot.
 * @property {(pools: Pool[]) => void} updated
 * @property {(title: string, advice: string) => void} interrupted Holds until the next update.
 */

const retryMS = 2000;
// The service pings every 10 s. A connection can die without closing, as when a laptop sleeps.
const silenceMS = 25_000;

/**
 * Reconnects by hand, because EventSource gives up for good on a proxy's 502.
 * @param {Listener} listener
 */
export async function follow(listener) {
  for (;;) {
    try {
      listener.identified(await whoAmI());
      await stream(listener);
    } catch (error) {
      if (!(error instanceof CallError)) throw error;
      // Trying again would raise the browser's password prompt every time.
      if (error.status === 401) return listener.interrupted("Token refused", "Reload the page to enter another.");
    }
    listener.interrupted("Connection lost", "What you see may be out of date. Reconnecting…");
    await new Promise((resolve) => setTimeout(resolve, retryMS));
  }
}

/**
 * Resolves when the stream breaks or falls silent.
 * @param {Listener} listener
 * @returns {Promise<void>}
 */
function stream(listener) {
  return new Promise((resolve) => {
    const source = new EventSource(`${serviceURL}/v1/events?limit=20`);
    let watchdog = setTimeout(close, silenceMS);

    function close() {
      clearTimeout(watchdog);
      source.close();
      resolve();
    }

    for (const type of ["message", "problem", "ping"]) {
      source.addEventListener(type, () => {
        clearTimeout(watchdog);
        watchdog = setTimeout(close, silenceMS);
      });
    }
    source.addEventListener("message", ({ data }) => listener.updated(JSON.parse(data).pools));
    source.addEventListener("problem", ({ data }) => listener.interrupted("Redis unreachable", JSON.parse(data).message));
    source.addEventListener("error", close);
  });
}
