// The one gate of this process.
import { Gate } from "./gate.js";
import { watchFetch } from "./traffic.js";

/** Raise the number when the gate's methods change: 2.x may load a newer plugin into a running process. */
const KEY = Symbol.for("opencode-capsvc gate 2");

/** opencode evaluates a plugin's modules afresh for each project and on each reload, so only globalThis is shared. */
export function sharedGate() {
  const store = /** @type {{[KEY]?: Gate}} */ (globalThis);
  if (!store[KEY]) watchFetch((store[KEY] = new Gate()));
  return store[KEY];
}
