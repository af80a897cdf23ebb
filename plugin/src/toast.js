// How a notice looks in either line's terminal UI.

/** @typedef {"info" | "warn" | "error"} Level */

export const TOAST_MS = 10_000;

/** The channel from opencode 2.x's server, which cannot show a toast, to tui.js. */
export const NOTICES = { id: "capsvc", methods: {}, events: { toast: { schema: { type: "object" } } } };

/**
 * @param {Level} level
 * @param {string} message
 */
export function toast(level, message) {
  return { title: "capsvc", message, variant: level === "warn" ? "warning" : level, duration: TOAST_MS };
}
