// The adapter for opencode 1.19.
import { DRAWING_MS } from "./banner.js";
import { Instance } from "./instance.js";
import { sharedGate } from "./shared.js";
import { printHere } from "./stderr.js";
import { DIRECT_HEADER, markHeaders, slotHeader } from "./traffic.js";
import { UnseenAnswers } from "./unseen1.js";

/** @import { Notice } from "./banner.js" */
/** @import { Gate } from "./gate.js" */

/**
 * The parts of opencode's plugin API that are used here.
 * @typedef {(request: object) => Promise<{data?: any}>} Call
 * @typedef {{session: {get: Call, list: Call, update: Call, abort: Call}, app: {log: Call}, tui: {showToast: Call}}} Client
 * @typedef {{sessionID: string, agent: string, model: {providerID: string, id: string}}} Chat
 * @typedef {{type: string, properties: any}} Event
 * @typedef {{status: string, metadata?: {sessionId?: string, background?: boolean}}} TaskState
 * @typedef {{id: string, callID: string, sessionID: string, state: TaskState}} TaskPart
 */

/** The agents whose requests are no step of their session's work. */
const SIDE_AGENTS = ["title", "project-copy-name"];

/**
 * @param {{client: Client, directory: string}} input
 * @param {unknown} options
 */
export async function server({ client, directory }, options) {
  const gate = sharedGate();
  const unseen = new UnseenAnswers(gate);
  const headers = { [DIRECT_HEADER]: "1" };
  const project = gate.open({
    directory,
    options,
    lookUp: async (id) => (await client.session.get({ headers, path: { id } })).data,
    findSessions: async (search) => (await client.session.list({ headers, query: { search } })).data,
    stop: (id) => client.session.abort({ headers, path: { id } }),
    retitle: (id, title) => client.session.update({ headers, path: { id }, body: { title } }),
    log: (level, message) => client.app.log({ headers, body: { service: "capsvc", level, message } }),
    print: printHere,
    draw: (notices) => client.tui.showToast({ headers, body: toast(notices) }),
  });
  const instance = new Instance(gate, project);
  return {
    /**
     * @param {{sessionID: string}} input
     * @param {{parts: {synthetic?: boolean}[]}} output
     */
    "chat.message": async ({ sessionID }, { parts }) => {
      gate.expect(sessionID);
      // opencode writes messages too, such as the report of a background subagent.
      if (parts.some((part) => !part.synthetic)) gate.sessions.learn(sessionID, { prompted: true });
    },
    /**
     * The last hook before each model request.
     * @param {Chat} input
     * @param {{headers: Record<string, string>}} output
     */
    "chat.headers": async ({ sessionID, agent, model }, { headers }) => {
      if (!(await instance.takes(sessionID, headers))) return;
      const side = SIDE_AGENTS.find((name) => name === agent);
      const request = await gate.admit(project, { session: sessionID, provider: model.providerID, model: model.id, agent, side });
      markHeaders(request, headers);
      Object.assign(headers, slotHeader(request));
    },
    /** @param {{tool: string, sessionID: string, callID: string}} input */
    "tool.execute.before": async ({ tool, sessionID, callID }) => {
      if (tool === "task") gate.siblings.expect(sessionID, callID);
    },
    /** @param {{event: Event}} input */
    event: async ({ event }) => {
      follow(gate, event);
      unseen.follow(event);
    },
    dispose: () => {
      instance.leave();
      return gate.close(project);
    },
  };
}

/** The terminal UI shows one toast at a time, and has no way to close it but another that is over at once. @param {Notice[]} notices */
function toast(notices) {
  const has = (/** @type {string} */ level) => notices.some((notice) => notice.level === level);
  return {
    title: "capsvc",
    message: notices.map(({ message }) => message).join("\n\n"),
    variant: has("error") ? "error" : has("warn") ? "warning" : "info",
    duration: notices.length ? DRAWING_MS : 1,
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
