// Numbers as people read them.

export const count = new Intl.NumberFormat("en").format;

/**
 * A duration in its two largest units, such as "42s", "3m 05s" or "2h 10m".
 * @param {number} ms
 */
export function duration(ms) {
  const seconds = Math.floor(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  if (minutes < 1) return `${seconds}s`;
  if (minutes < 60) return `${minutes}m ${sixtieths(seconds)}s`;
  return `${Math.floor(minutes / 60)}h ${sixtieths(minutes)}m`;
}

/** @param {number} n */
const sixtieths = (n) => String(n % 60).padStart(2, "0");
