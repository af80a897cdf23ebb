// Says how a call went, for as long as that is news.
import { page, setText } from "./dom.js";

/** @import { CallError } from "./api.js" */

const shownMS = 10_000;
/** @type {Map<HTMLElement, number>} */
const timers = new Map();

/**
 * @param {HTMLElement} element
 * @param {string} text
 * @param {boolean} fades
 */
function say(element, text, fades) {
  clearTimeout(timers.get(element));
  timers.delete(element);
  setText(element, text);
  if (fades) timers.set(element, setTimeout(clear, shownMS, element));
}

/** @param {HTMLElement} element */
export const clear = (element) => say(element, "", false);

/** @param {string} text */
export const announce = (text) => say(page.outcome, text, true);

/** Drops the failures that an outage caused, now that it is over. */
export function clearFailures() {
  for (const element of timers.keys()) if (element !== page.outcome) clear(element);
}

/**
 * Makes a call, and shows its refusal, if any, in the given element. Says whether it went well.
 * A refusal of what was typed stays until that is mended or given up.
 * @param {HTMLElement} refusal
 * @param {() => Promise<void>} action
 */
export async function attempt(refusal, action) {
  clear(refusal);
  try {
    await action();
    return true;
  } catch (error) {
    const { message, status } = /** @type {CallError} */ (error);
    say(refusal, message, status !== 400);
    return false;
  }
}
