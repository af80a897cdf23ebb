// State that must be one for the whole process.

/**
 * Makes a value once. opencode evaluates a plugin's modules afresh for each project and on
 * each reload, so only globalThis is shared.
 * @template T
 * @param {string} name
 * @param {() => T} make
 * @returns {T}
 */
export function shared(name, make) {
  const store = /** @type {Record<symbol, T>} */ (/** @type {unknown} */ (globalThis));
  return (store[Symbol.for(`opencode-capsvc 0.1.0 ${name}`)] ??= make());
}
