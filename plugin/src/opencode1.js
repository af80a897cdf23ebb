// The adapter for opencode 1.19.
import { keyOf, sharedGate } from "./gate.js";
import { shared } from "./shared.js";
import { bodyEnd, watchFetch } from "./streams.js";
import { toast } from "./toast.js";

/** @import { Gate } from "./gate.js" */

/**
 * The parts of opencode's plugin API that are used here.
 * @typedef {(request: object) => Promise<{data?: any}>} Call
 * @typedef {{session: {get: Call, abort: Call}, app: {log: Call}, tui: {showToast: Call}}} Client
 * @typedef {{sessionID: string, agent: string, model: {providerID: string, id: string}}} Chat
 * @typedef {{type: string, properties: any}} Event
 * @typedef {{status: string, metadata?: {sessionId?: string, background?: boolean}}} TaskState
 * @typedef {{id: string, callID: string, sessionID: string, state: TaskState}} TaskPart
 */

/** Tells a title request from the same session's own, which runs beside it. */
const SIDE_HEADER = "x-capsvc-aside";

/**
 * @param {{client: Client, directory: string}} input
 * @param {unknown} options
 */
export async function server({ client, directory }, options) {
  const gate = sharedGate();
  const streaming = shared("streams", () => watchAnswers(gate));
  const project = gate.open({
    directory,
    options,
    lookUp: async (id) => (await client.session.get({ path: { id } })).data,
    stop: (id) => client.session.abort({ path: { id } }),
    log: (level, message) => client.app.log({ body: { service: "capsvc", level, message } }),
    toast: (level, message) => client.tui.showToast({ body: toast(level, message) }),
  });
  return {
    /** @param {{sessionID: string}} input */
    "chat.message": async ({ sessionID }) => gate.expect(sessionID),
    /**
     * The last hook before each model request.
     * @param {Chat} input
     * @param {{headers: Record<string, string>}} output
     */
    "chat.headers": async ({ sessionID, agent, model }, { headers }) => {
      const side = agent === "title" ? agent : undefined;
      if (side && !project.settings.countAll) return;
      if (side) headers[SIDE_HEADER] = side;
      await gate.admit(project, { session: sessionID, provider: model.providerID, model: model.id, agent, side });
    },
    /** @param {{tool: string, sessionID: string, callID: string}} input */
    "tool.execute.before": async ({ tool, sessionID, callID }) => {
      if (tool === "task") gate.siblings.expect(sessionID, callID);
      // For a provider that does not use fetch, a tool call is the only sign of an answer.
      if (!streaming.has(sessionID)) gate.answered(sessionID);
    },
    /** @param {{event: Event}} input */
    event: async ({ event }) => follow(gate, event),
    dispose: () => gate.close(project),
  };
}

/**
 * @param {Gate} gate
 * @param {Event} event
 */
function follow(gate, { type, properties }) {
  const { sessionID, info, part, status, error } = properties;
  if (type === "session.created" || type === "session.updated") {
    gate.sessions.learn(info.id, { parent: info.parentID ?? null });
  } else if (type === "message.part.updated" && part.tool === "task") {
    followTask(gate, part);
  } else if (type === "session.error" && error?.name === "MessageAbortedError") {
    gate.end(sessionID, { stopped: true });
  } else if (type === "session.status" && status.type === "idle") {
    gate.end(sessionID);
  } else if (type === "session.deleted") {
    gate.end(info.id, { stopped: true });
  }
}

/**
 * @param {Gate} gate
 * @param {TaskPart} part
 */
function followTask(gate, { id, callID, sessionID, state }) {
  const child = state.metadata?.sessionId;
  if (child) gate.sessions.learn(child, { background: state.metadata?.background === true });
  // The hooks know a slash command's call by the id of its part.
  for (const call of [callID, id]) {
    if (child) gate.link(sessionID, call, child);
    else if (state.status === "error") gate.siblings.drop(sessionID, call);
  }
}

/**
 * Reports the end of each counted request. opencode 1.19 has no event for it: tools start while
 * the answer still streams, and a step ends only after them. Gives the keys that are streaming.
 * @param {Gate} gate
 */
function watchAnswers(gate) {
  /** @type {Map<string, Promise<Response>>} */
  const streaming = new Map();
  watchFetch(async (headers, response) => {
    const key = keyOf(headers.get("x-opencode-session-id") ?? "", headers.get(SIDE_HEADER) ?? undefined);
    if (!gate.holds(key)) return;
    const at = Date.now();
    streaming.set(key, response);
    await response.then(bodyEnd).catch(() => {});
    if (streaming.get(key) === response) streaming.delete(key);
    gate.answered(key, at);
  });
  return streaming;
}
