// Version 0.1.0 knows nothing of other copies, and opencode keeps it cached for as long as a config
// has its URL. This makes it one of the copies (see copies.js) by way of its gate, which is on globalThis.
import { copies, copiesIn, isFor } from "./copies.js";
import { readSettings } from "./options.js";
import { shared } from "./shared.js";
import { HANDOVER_MS } from "./times.js";

/** @import { Copy } from "./copies.js" */
/** @import { Context, Event } from "./opencode2.js" */

/** @typedef {any} OldGate */

const VERSION = "0.1.0";
const KEY = Symbol.for("opencode-capsvc 0.1.0 gate");
const OPTIONS = ["url", "max", "user", "pools", "count", "idleSeconds", "whenUnreachable"];

const store = /** @type {{[KEY]?: OldGate}} */ (globalThis);
const nothing = async () => {};

/** It is safe to repeat, and holds whether 0.1.0 has been loaded already or comes later. */
export function includeFirstRelease() {
  shared("first release included", () => {
    let gate = store[KEY] && enlist(store[KEY]);
    return Object.defineProperty(store, KEY, {
      get: () => gate,
      set(made) {
        gate = enlist(made);
      },
    });
  });
}

/** Has its gate list its instances as copies, and let through what another gate counts. @param {OldGate} gate */
function enlist(gate) {
  const [open, close, admit] = [gate.open, gate.close, gate.admit].map((method) => method.bind(gate));
  /** @returns {Copy} */
  const copyOf = (/** @type {any} */ { directory, options, finishing = false }, /** @type {unknown} */ project) => {
    return { directory, options, finishing, build: VERSION, version: VERSION, sessions: () => gate.keysIn(project) };
  };
  gate.open = (/** @type {any} */ host) => {
    // Beside a newer copy it must not say that it is active, nor mark titles as it does to count them.
    const outranked = copiesIn(host.directory).some(({ build }) => build !== VERSION) && !host.finishing;
    const project = open(outranked ? { ...host, options: { ...host.options, count: "subagents" }, log: nothing } : host);
    copies.add(copyOf(host, project));
    return project;
  };
  gate.close = (/** @type {any} */ project, /** @type {number} */ handoverMs) => {
    const copy = copiesIn(project.host.directory).findLast(({ build }) => build === VERSION);
    if (copy) copies.delete(copy);
    return close(project, handoverMs);
  };
  gate.admit = async (/** @type {any} */ project, /** @type {{session: string}} */ request) => {
    const parentOf = () => gate.sessions.parentOf(request.session, project.host.lookUp);
    if (await isFor(copyOf(project.host, project), request.session, parentOf)) await admit(project, request);
  };
  return gate;
}

/**
 * Stands in for 0.1.0's adapter for opencode 2.x, if its gate has work in this project. Gives the cleanup.
 * @param {Context} context
 */
export async function finishFirstRelease(context) {
  const gate = store[KEY];
  if (!gate) return undefined;
  const known = Object.entries(context.options ?? {}).filter(([name]) => OPTIONS.includes(name));
  const project = gate.open({
    directory: context.location.directory,
    options: { ...Object.fromEntries(known), token: readSettings(context.options, process.env).token },
    finishing: true,
    lookUp: (/** @type {string} */ sessionID) => context.session.get({ sessionID }),
    stop: (/** @type {string} */ sessionID) => context.session.interrupt({ sessionID }),
    log: nothing,
    toast: nothing,
  });
  const cleanup = () => gate.close(project, HANDOVER_MS);
  if (!gate.keysIn(project).length) return void cleanup();

  (async () => {
    for await (const event of context.event.subscribe()) follow(gate, event);
  })().catch(() => {});
  // A session may have ended between the two instances.
  for (const sessionID of gate.keysIn(project)) {
    context.session.get({ sessionID }).then(({ time }) => time.idle && gate.end(sessionID, { at: time.idle }), nothing);
  }
  await context.session.hook("model.request", async ({ sessionID, agent, model, kind }) => {
    if (kind === "primary") await gate.admit(project, { session: sessionID, provider: model.providerID, model: model.id, agent });
  });
  return cleanup;
}

/**
 * @param {OldGate} gate
 * @param {Event} event
 */
function follow(gate, { type, created: at, data }) {
  if (/^session\.(step\.(streamed|failed)|retry\.scheduled)$/.test(type)) gate.answered(data.sessionID, at);
  if (/^session\.execution\.(succeeded|failed)$/.test(type)) gate.end(data.sessionID, { at });
  if (/^session\.(execution\.interrupted|deleted)$/.test(type)) gate.end(data.sessionID, { at, stopped: true });
}
