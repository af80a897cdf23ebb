// One row of the team benchmark: fresh servers and opencode processes, a warm-up, then the workload.
import { setTimeout as sleep } from "node:timers/promises";
import { configure, pluginDir, scratchDir, startOpencode } from "../e2e/opencode.js";
import { until } from "../support/servers.js";
import { times } from "./measure.js";
import { startProvider } from "./team-provider.js";

const PROVIDER = "team";
const WARM_UP = { subagents: 1, nested: 0, requests: 2, requestMs: 0, toolMs: 0 };
/** Seldom, because asking opencode takes CPU from the workload. No figure depends on it. */
const POLL_MS = 500;

/**
 * Scripts a job that starts the shape's subagents and then answers. Gives each subagent's
 * job, with the number of requests that it makes if all goes well.
 */
function scriptFanOut(model, job, shape) {
  const { subagents, nested, requests, requestMs: ms, toolMs } = shape;
  const children = times(subagents, (i) => `${job}.${i}`);
  model.script(job, { ms, calls: children.map((child) => ({ job: child })) }, { ms });
  return children.flatMap((child) => {
    if (nested) return [{ job: child, requests: 2 }, ...scriptFanOut(model, child, { ...shape, subagents: nested, nested: 0 })];
    model.script(child, ...times(requests - 1, () => ({ ms, calls: [{ shell: `sleep ${toolMs / 1000}` }] })), { ms });
    return { job: child, requests };
  });
}

/** Prompts a new session `afterMs` from now, and waits for its end. Gives the time of the prompt. */
async function converse(api, model, job, afterMs = 0) {
  // With a title, opencode makes no request for one.
  const [session] = await Promise.all([api.create({ title: job }), sleep(afterMs)]);
  const promptedAt = performance.now();
  await api.prompt(session, `job:${job}`);
  for (let begun = false; ; ) {
    await sleep(POLL_MS);
    begun ||= model.of(job).length > 0;
    const busy = (await api.busy()).includes(session);
    if (begun && !busy) return promptedAt;
    begun ||= busy;
  }
}

/** Starts opencode for one user, and has it run a subagent and a tool. That also sits out a new pool's recovery pause. */
async function startWarmOpencode(line, user, { model, providerURL, capsvcURL }, own) {
  const directory = scratchDir(user);
  const plugin = capsvcURL && [pluginDir, { url: capsvcURL, user }];
  configure(directory, line, { model: { url: providerURL }, providers: [PROVIDER], plugin });
  const api = own(await startOpencode(line)).open(directory);
  scriptFanOut(model, `warm_${user}`, WARM_UP);
  await converse(api, model, `warm_${user}`);
  return api;
}

/** The most subagents that were ever between their first request and the end of their last. */
function mostBegun(model, subagents, requestMs) {
  const spans = subagents.map(({ job }) => model.of(job)).filter((requests) => requests.length > 0);
  const begunAt = (time) => spans.filter((requests) => requests[0].at <= time && time < requests.at(-1).at + requestMs).length;
  return Math.max(0, ...spans.map(([first]) => begunAt(first.at)));
}

async function work(provider, apis, shape) {
  const { model, totals } = provider;
  const subagents = apis.flatMap((_, i) => scriptFanOut(model, `main${i}`, shape));
  provider.enforce(shape.limit);
  const mains = apis.map((api, i) => converse(api, model, `main${i}`));
  const prompts = shape.promptsAtMs.map(async (atMs, i) => {
    const job = `prompt${i}`;
    model.script(job, { ms: shape.requestMs });
    const promptedAt = await converse(apis[i % apis.length], model, job, atMs);
    return (model.of(job)[0]?.at ?? Infinity) - promptedAt;
  });
  const [starts, waits] = await Promise.all([Promise.all(mains), Promise.all(prompts)]);
  const doneMs = totals.lastAnswerAt - Math.min(...starts);
  return {
    doneMs,
    inUse: totals.busyMs / (shape.limit * doneMs),
    refused: totals.refused,
    failed: subagents.filter(({ job, requests }) => model.of(job).length < requests).length,
    worstWaitMs: Math.max(...waits),
    mostBegun: mostBegun(model, subagents, shape.requestMs),
  };
}

/** Measures one limiter on one shape, in one line of opencode. */
export async function trial(line, limiter, shape) {
  const servers = [];
  const own = (server) => (servers.unshift(server), server);
  try {
    const provider = own(await startProvider());
    const urls = await limiter.start(provider, shape, own);
    const setting = { model: provider.model, ...urls };
    const apis = await Promise.all(times(shape.processes, (i) => startWarmOpencode(line, `dev${i + 1}`, setting, own)));
    // opencode carries on in silence when it cannot load a plugin.
    const poolExists = async () => (await (await fetch(`${urls.capsvcURL}/slots`)).json()).pools.length > 0;
    if (urls.capsvcURL) await until(poolExists, "the plugin to have called capsvc", 5000);
    return await work(provider, apis, shape);
  } finally {
    for (const server of servers) await server.stop();
  }
}
