// Several copies of the plugin may run in one project: one for the global config's entry and one for
// the project's, or the copy from before an upgrade beside the one from after it. Each build has a gate
// of its own, and opencode shows each request to every copy. This decides which gate counts it:
//
// 1. Work that is under way stays at its gate, and so do its subagents. So an upgrade loses no slot.
// 2. New work goes to the newest version, with the options of the last entry, which is the project's.
import { shared } from "./shared.js";

/**
 * Copies of other versions read this, so a field may be added but never changed.
 * @typedef {object} Copy
 * @property {string} directory
 * @property {string} build
 * @property {string} version
 * @property {unknown} options
 * @property {boolean} finishing Whether it was replaced, and runs only to finish its work.
 * @property {() => string[]} sessions Those that are at work at its gate.
 */

/** In the order in which opencode loaded them. @type {Set<Copy>} */
export const copies = shared("copies", () => new Set());

/** @param {string} directory */
export function copiesIn(directory) {
  return [...copies].filter((copy) => copy.directory === directory);
}

/** The options that a copy must use. @param {Copy} copy */
export function optionsFor(copy) {
  const last = copiesIn(copy.directory).findLast(({ finishing }) => !finishing);
  return (last && !copy.finishing ? last : copy).options;
}

/**
 * Whether a session's request is for this copy's gate.
 * @param {Copy} copy
 * @param {string} session
 * @param {() => Promise<string | null | undefined>} parentOf
 */
export async function isFor(copy, session, parentOf) {
  const all = copiesIn(copy.directory);
  if (all.every(({ build }) => build === copy.build)) return true;
  const atWork = (/** @type {string | null | undefined} */ id) => all.find((other) => other.sessions().includes(id ?? ""));
  const chosen = atWork(session) ?? atWork(await parentOf()) ?? newest(all) ?? copy;
  return chosen.build === copy.build;
}

/** Of two with one version, it gives the later. @param {Copy[]} copies */
function newest(copies) {
  const byVersion = (/** @type {Copy} */ a, /** @type {Copy} */ b) => a.version.localeCompare(b.version, "en", { numeric: true });
  return copies.filter(({ finishing }) => !finishing).sort(byVersion).at(-1);
}
