// The adapter for opencode 2.x.
import { appendFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { CHANNEL } from "./banner.js";
import { environmentReader } from "./environment2.js";
import { Instance } from "./instance.js";
import { sharedGate } from "./shared.js";
import { printInRun } from "./stderr.js";
import { throttleOf } from "./throttle.js";
import { HANDOVER_MS } from "./times.js";
import { markHeaders, nextTry, requestFor, setSlotHeader, watchResponse } from "./traffic.js";
import { leaveUnfinished, resumeUnfinished } from "./upgrade2.js";

/** @import { Level } from "./banner.js" */
/** @import { Gate } from "./gate.js" */
/** @import { Project } from "./project.js" */

/**
 * The parts of opencode's plugin API that are used here.
 * @typedef {(request: object) => Promise<any>} Call
 * @typedef {(name: string, hook: (event: any) => unknown) => Promise<unknown>} Hook
 * @typedef {{type: string, created: number, data: any, location?: {directory: string}}} Event
 * @typedef {{events: {emit(name: string, data: object): Promise<void>}}} Channel
 * @typedef {{name: string, execute(input: object, context: object): Promise<unknown>}} Tool
 *
 * @typedef {object} Context
 * @property {unknown} options
 * @property {boolean} [finishing] Set, by the plugin itself, when it runs only to finish the work from before an upgrade.
 * @property {{directory: string}} location
 * @property {{hook: Hook, get: Call, list: Call, update: Call, context: Call, interrupt: Call}} session
 * @property {{hook: Hook, list(): Promise<Tool[]>}} tool
 * @property {{hook: Hook}} [shell]
 * @property {{subscribe(): AsyncIterable<Event>}} event
 * @property {{register(definition: object, methods: object): Promise<Channel>}} rpc
 */

/** How far events may trail the cleanup that they explain. */
const TRAIL_MS = 100;

/** @param {Context} context */
export async function setup(context) {
  if (!context.tool?.hook) return undefined; // 1.19 may call this too.
  const { directory } = context.location;
  const gate = sharedGate();
  const channel = context.rpc.register(CHANNEL, {});
  channel.catch(() => {}); // The cap holds without a banner.
  const readEnvironment = environmentReader(context);
  /** @type {Project} */
  const project = gate.open({
    directory,
    options: context.options,
    lookUp: (sessionID) => context.session.get({ sessionID }),
    findSessions: async (search) => (await context.session.list({ directory, search })).data,
    environment: async (sessionID) => (project.settings.url ? readEnvironment(sessionID) : undefined),
    stop: (sessionID) => context.session.interrupt({ sessionID }),
    retitle: (sessionID, title) => context.session.update({ sessionID, title }),
    log,
    print: printInRun,
    draw: async (notices) => (await channel).events.emit("banner", { notices }),
  });

  const instance = new Instance(gate, project, context.finishing);
  const closeResumed = context.finishing ? undefined : resumeUnfinished(context);

  let shutDownAt = -Infinity;
  (async () => {
    for await (const event of context.event.subscribe()) {
      if (event.type === "location.shutdown" && event.location?.directory === directory) shutDownAt = performance.now();
      follow(gate, event);
    }
  })().catch(() => {});
  for (const session of gate.sessionsIn(project)) catchUp(gate, context, session).catch(() => {});

  await context.session.hook("prompt", ({ sessionID }) => {
    // Another client may have taken the session over. Asking now spares the request the wait.
    gate.sessions.learn(sessionID, { prompted: true, environment: undefined });
    void gate.sessions.environmentOf(sessionID, project.host);
  });
  await context.session.hook("model.request", async ({ sessionID, agent, model, kind, headers }) => {
    if (!(await instance.takes(sessionID, headers))) return;
    // Compaction too is a side request: 2.x may prepare it while the session goes on.
    const side = kind === "primary" ? undefined : kind;
    markHeaders(await gate.admit(project, { session: sessionID, provider: model.providerID, model: model.id, agent, side }), headers);
  });
  // opencode's own providers keep the fetch that it started with, so only these two hooks see their requests.
  await context.session.hook("http.request", async (event) => {
    const request = requestFor(gate, event.request.headers);
    if (request) setSlotHeader(await nextTry(gate, request), event.request.headers);
  });
  await context.session.hook("http.response", (event) => {
    const request = requestFor(gate, event.request.headers);
    if (request?.state === "in flight" && !request.sent) event.response = watchResponse(request, event.response);
  });
  // This is the first sign of a request that failed with no HTTP response, such as one over a WebSocket.
  await context.session.hook("retry", ({ sessionID, error }) => {
    const headers = new Headers({ "retry-after-ms": String(error.retryAfterMs) });
    gate.answered(sessionID, { throttle: throttleOf({ status: error.status, headers }) });
  });
  await context.tool.hook("execute.before", ({ tool, sessionID, id, input }) => {
    if (tool !== "subagent") return;
    gate.siblings.expect(sessionID, id);
    if (input?.sessionID) gate.sessions.learn(input.sessionID, { background: input.background === true });
  });
  await context.tool.hook("execute.after", ({ tool, result }) => {
    const child = tool === "subagent" && result?.metadata;
    if (child?.sessionID) gate.sessions.learn(child.sessionID, { background: child.status === "running" });
  });

  // Cleanup is the same call for an exit and for a swap of instances. Only an exit announces itself.
  return async () => {
    if (gate.sessionsIn(project).length) await sleep(TRAIL_MS);
    await closeResumed?.();
    instance.leave();
    leaveUnfinished(instance.copy, (next) => setup({ ...next, options: context.options, finishing: true }));
    await gate.close(project, performance.now() - shutDownAt < HANDOVER_MS ? 0 : HANDOVER_MS);
  };
}

/**
 * Events trail the hooks, so each is judged by when it happened. Every instance gets them all.
 * @param {Gate} gate
 * @param {Event} event
 */
function follow(gate, { type, created: at, data }) {
  switch (type) {
    case "session.tool.progress":
      return data.metadata?.sessionID && gate.link(data.sessionID, data.id, data.metadata.sessionID);
    case "session.tool.success":
    case "session.tool.failed":
      return gate.siblings.drop(data.sessionID, data.id);
    case "session.step.streamed":
    case "session.step.failed":
      return gate.answered(data.sessionID, { at });
    case "session.compaction.ended":
    case "session.compaction.failed":
      return gate.answered(data.sessionID, { at, side: "compaction" });
    case "session.execution.succeeded":
    case "session.execution.failed":
      return gate.end(data.sessionID, { at });
    case "session.execution.interrupted":
    case "session.deleted":
      return gate.end(data.sessionID, { at, stopped: true });
  }
}

/**
 * Makes up for events that fell between two instances.
 * @param {Gate} gate
 * @param {Context} context
 * @param {string} sessionID
 */
async function catchUp(gate, context, sessionID) {
  const { time } = await context.session.get({ sessionID });
  if (time.idle) gate.end(sessionID, { at: time.idle });
  if (!gate.holds(sessionID)) return;
  /** @type {{time?: {streamed?: number}}[]} */
  const messages = await context.session.context({ sessionID });
  const streamed = messages.findLast((message) => message.time?.streamed)?.time?.streamed;
  if (streamed) gate.answered(sessionID, { at: streamed });
}

/**
 * 2.x gives plugins no log and drops their output, so this appends to its log file.
 * @param {Level} level
 * @param {string} message
 */
function log(level, message) {
  const file = join(process.env.XDG_DATA_HOME || join(homedir(), ".local/share"), "opencode/log/opencode.log");
  const line = `timestamp=${new Date().toISOString()} level=${level.toUpperCase()} message=${JSON.stringify(message)}`;
  return appendFile(file, `${line}\n`);
}
