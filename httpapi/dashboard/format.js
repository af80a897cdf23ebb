// Numbers as people read them.

export const count = new Intl.NumberFormat("en", { maximumFractionDigits: 1 }).format;

/**
 * @param {number} n
 * @param {string} noun
 */
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

const ordinals = new Intl.PluralRules("en", { type: "ordinal" });
/** @type {Record<string, string>} */
const endings = { one: "st", two: "nd", few: "rd", other: "th" };

/** @param {number} n */
export const ordinal = (n) => count(n) + endings[ordinals.select(n)];

/**
 * A duration that may be well under a second.
 * @param {number} ms
 */
export function fineDuration(ms) {
  if (ms < 1000) return `${Math.round(ms)}ms`;
  return ms < 10_000 ? `${count(ms / 1000)}s` : duration(ms);
}

/**
 * A duration in its two largest units, such as "42s", "3m 05s" or "2h 10m".
 * @param {number} ms
 */
export function duration(ms) {
  const seconds = Math.floor(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  if (minutes < 1) return `${seconds}s`;
  if (minutes < 60) return `${minutes}m ${sixtieths(seconds)}s`;
  return `${count(Math.floor(minutes / 60))}h ${sixtieths(minutes)}m`;
}

/** @param {number} n */
const sixtieths = (n) => String(n % 60).padStart(2, "0");
