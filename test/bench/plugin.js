// What the plugin adds to a subagent's start and to each later model request, in both kinds of pool.
import { setTimeout as sleep } from "node:timers/promises";
import { Gate } from "../../plugin/src/gate.js";
import { startModel } from "../e2e/model.js";
import { configure, lines, pluginDir, scratchDir, startOpencode } from "../e2e/opencode.js";
import { startCapsvc, startRedis, until } from "../support/servers.js";
import { figure, heading, median, quantile, row } from "./measure.js";

const CORE_ROUNDS = 1000;
const OPENCODE_ROUNDS = 40;

const report = (what, times) => row(what, figure(median(times)), figure(quantile(times, 0.95)));

/** Times the gate alone, with a free slot. */
async function core(name, url, provider) {
  const gate = new Gate();
  const quiet = async () => {};
  const lookUp = async (id) => ({ id, parentID: "main" });
  const project = gate.open({ directory: "bench", options: { url }, lookUp, findSessions: async () => [], stop: quiet, log: quiet, print: quiet, draw: quiet });
  const [first, later] = [[], []];
  for (let round = 0; round < CORE_ROUNDS; round++) {
    const session = `child${round}`;
    for (const times of [first, later]) {
      const began = performance.now();
      const request = await gate.admit(project, { session, provider, model: "m", agent: "worker" });
      times.push(performance.now() - began);
      // The pauses stand for the model's answer and for a tool.
      await sleep(2);
      request.end();
      await sleep(2);
    }
    gate.end(session);
    await sleep(2);
  }
  await gate.close(project);
  report(`gate, ${name}: first request`, first);
  report(`gate, ${name}: later request`, later);
}

/** Times the gaps between requests at the model, in three opencode processes that alternate. */
async function opencode(line, url) {
  const model = await startModel();
  const sides = [];
  const plugin = [pluginDir, { url }];
  for (const [name, provider, entry] of [["no plugin", "none"], ["subagent pool", "subagent", plugin], ["request pool", "request", plugin]]) {
    const directory = scratchDir("bench");
    configure(directory, line, { model, providers: [provider], plugin: entry });
    const server = await startOpencode(line);
    sides.push({ name, server, api: server.open(directory), start: [], later: [] });
  }
  for (let round = 0; round < OPENCODE_ROUNDS * sides.length; round++) {
    const { api, start, later } = sides[round % sides.length];
    const [main, child] = [`main${round}`, `child${round}`];
    model.script(main, { ms: 0, calls: [{ job: child }] }, { ms: 0 });
    model.script(child, { ms: 0, calls: [{ shell: "true" }] }, { ms: 0 });
    await api.prompt(await api.create({ title: "bench" }), `job:${main}`);
    await until(() => model.of(main)[1]);
    start.push(model.of(child)[0].at - model.of(main)[0].at);
    later.push(model.of(child)[1].at - model.of(child)[0].at);
  }
  for (const { name, start } of sides) report(`opencode ${line.name}, ${name}: call to first request`, start);
  for (const { name, later } of sides) report(`opencode ${line.name}, ${name}: one request to the next`, later);
  await Promise.all([model, ...sides.map((side) => side.server)].map((server) => server.stop()));
}

const redis = await startRedis();
const capsvc = await startCapsvc(["--redis", redis.url, "--recovery", "0s", "--per", "request=request"]);
heading("milliseconds", "median", "p95");
await core("subagent pool", capsvc.url, "subagent");
await core("request pool", capsvc.url, "request");
await core("no url", "", "none");
for (const line of lines) await opencode(line, capsvc.url);
await Promise.all([capsvc.stop(), redis.stop()]);
