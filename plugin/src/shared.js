// What is one for the whole process. opencode evaluates a plugin's modules afresh for each project
// and on each reload, so only globalThis is shared.
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { Gate } from "./gate.js";
import { watchFetch } from "./traffic.js";

const SOURCES = new URL(".", import.meta.url);

/** Names this code. 2.x may load an upgraded plugin into a running process, and that must not get the old code's gate. */
export const BUILD = digest(
  readdirSync(SOURCES)
    .filter((name) => name.endsWith(".js"))
    .sort()
    .map((name) => readFileSync(new URL(name, SOURCES), "utf8"))
    .join(""),
);

/** Names this copy on disk. Of two plugins with one id, 2.x drops the second, and with it a project's own options. */
export const PLUGIN_ID = `opencode-capsvc.${digest(SOURCES.href)}`;

/** The gate of every copy of this build. */
export function sharedGate() {
  return shared(`gate ${BUILD}`, () => {
    const gate = new Gate();
    watchFetch(gate);
    return gate;
  });
}

/**
 * Makes a value once.
 * @template T
 * @param {string} name
 * @param {() => T} make
 * @returns {T}
 */
export function shared(name, make) {
  const store = /** @type {Record<symbol, T>} */ (/** @type {unknown} */ (globalThis));
  return (store[Symbol.for(`opencode-capsvc ${name}`)] ??= make());
}

/** @param {string} text */
function digest(text) {
  return createHash("sha256").update(text).digest("hex").slice(0, 12);
}
