// Reads from a provider's response whether it refused for load, and for how long.

/** @typedef {{retryAfterMs?: number}} Throttle */

const STATUSES = [429, 503, 529];

/**
 * Gives undefined for any other response.
 * @param {{status: number, headers: Headers}} response
 * @returns {Throttle | undefined}
 */
export function throttleOf({ status, headers }) {
  if (!STATUSES.includes(status)) return undefined;
  const retryAfter = headers.get("retry-after") ?? "";
  // A date is counted on the provider's clock, which this machine's may differ from.
  const now = Date.parse(headers.get("date") ?? "") || Date.now();
  const untilDate = /^[a-z]{3}/i.test(retryAfter) ? Date.parse(retryAfter) - now : NaN;
  const waits = [Number(headers.get("retry-after-ms")), Number(retryAfter) * 1000, untilDate];
  return { retryAfterMs: waits.map(Math.round).find((ms) => ms > 0 && Number.isSafeInteger(ms)) };
}
