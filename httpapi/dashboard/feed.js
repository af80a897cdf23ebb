// Keeps the latest snapshot. It polls, and only while the tab is in view: over plain HTTP a
// browser has six connections to a host for all its tabs, and a stream would keep one.
import { CallError, changes, getOverview, whoAmI } from "./api.js";

/** @import { Me, Pool } from "./api.js" */

/**
 * @typedef {object} Listener
 * @property {() => void} updated Called after each poll, since ages grow even if nothing changes.
 * @property {(title: string, advice: string) => void} interrupted Holds until the next update.
 */

const pollMS = 1000;
const identityMS = 3000;

/** What the page knows, once `updated` has been called. */
export const live = { me: /** @type {Me} */ ({}), pools: /** @type {Pool[]} */ ([]) };

// All times are those of performance.now().
let tag = "";
let takenAt = 0;
let heardAt = 0;
let identifiedAt = -Infinity;
// A snapshot from before this would undo what the page shows. It may be another replica's, or predate a change made here.
let notBefore = -Infinity;
let wake = () => {};

/** Milliseconds since the snapshot's ages were true. They stand still during an outage. */
export const elapsed = () => heardAt - takenAt;

/** @param {Listener} listener */
export async function follow(listener) {
  document.addEventListener("visibilitychange", () => wake());
  changes.addEventListener("change", (event) => {
    notBefore = Math.max(notBefore, /** @type {CustomEvent<number>} */ (event).detail);
    wake();
  });
  for (;;) {
    try {
      if (!document.hidden) await poll().then(listener.updated);
    } catch (error) {
      const { status, code, message } = /** @type {CallError} */ (error);
      if (!(error instanceof CallError)) reportError(error);
      // Trying again would raise the browser's password prompt every time.
      if (status === 401) return listener.interrupted("Token refused", "Reload the page to enter another.");
      if (/^redis_/.test(code ?? "")) listener.interrupted("Redis unreachable", message);
      else listener.interrupted("Connection lost", "What you see may be out of date. Reconnecting…");
    }
    await new Promise((resolve) => setTimeout((wake = () => resolve(0)), pollMS));
  }
}

async function poll() {
  if (performance.now() - identifiedAt > identityMS) {
    live.me = await whoAmI();
    identifiedAt = performance.now();
  }
  const askedAt = performance.now();
  const latest = await getOverview(tag);
  heardAt = performance.now();
  if (!latest.pools || heardAt - latest.ageMS < notBefore) return;
  live.pools = latest.pools;
  tag = latest.tag;
  takenAt = heardAt - latest.ageMS;
  notBefore = Math.max(notBefore, askedAt - latest.ageMS);
}
