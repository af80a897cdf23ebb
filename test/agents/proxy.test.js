// capsvc proxy with real agents. Requests are counted at the stand-in provider.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { startModel } from "../e2e/model.js";
import { configure, lines, pluginDir, runOpencode, scratchDir } from "../e2e/opencode.js";
import { fanOut, jobs } from "../e2e/suite.js";
import { latch } from "../plugin/latch.js";
import { capsvcBin, startCapsvc, startCapsvcProxy, until } from "../support/servers.js";
import { builtInCodex, claude, codex, runAgent } from "./agents.js";
import { startProvider } from "./provider.js";

const TOKEN = "0123456789abcdef0123456789abcdef";
const ADMIN = "fedcba9876543210fedcba9876543210";

async function setup(t, cap, flags = []) {
  const own = (server) => (t.after(() => server.stop()), server);
  const model = own(await startModel());
  const provider = own(await startProvider(model));
  const tokens = join(scratchDir("tokens"), "tokens");
  writeFileSync(tokens, `${TOKEN} dev\n${ADMIN} lead admin\n`);
  const service = own(await startCapsvc(["--cap", cap, "--per", "request", "--recovery", "0s", "--tokens-file", tokens, ...flags]));
  const admin = async (method, path, body) =>
    (await fetch(service.url + path, { method, body: JSON.stringify(body), headers: { authorization: `Bearer ${ADMIN}` } })).json();
  const proxyFlags = ["--url", service.url, "--pool", "p", "--upstream", provider.url];
  const under = [capsvcBin, "proxy", ...proxyFlags, "--token", TOKEN, "--"];
  return {
    provider,
    service,
    admin,
    pool: async () => (await admin("GET", "/slots?pool=p")).pools[0],
    teamProxy: async () => own(await startCapsvcProxy([...proxyFlags, "--team"], { CAPSVC_UPSTREAM_KEY: "upstream-key" })),
    run: (agent, prompt, options) => own(runAgent(agent, prompt, { baseURL: provider.url, under, ...options })).exited,
    /** Runs opencode with its plugin, and has it start three subagents. */
    opencode(line, url, options) {
      const directory = scratchDir("project");
      model.script("main", fanOut(jobs("a", 3)));
      configure(directory, line, { model: { url }, providers: ["p"], plugin: [pluginDir, { url: service.url, token: TOKEN }], ...options });
      return own(runOpencode(line, directory, "job:main")).exited;
    },
  };
}

async function assertAllFinish(provider, runs) {
  for (const [name, exited] of Object.entries(runs)) {
    const { code, output } = await exited;
    assert.equal(code, 0, output);
    assert.equal(provider.subagentsAnswered(name), 3, output);
  }
}

/** Checks the tickets of one fan-out at cap 1. */
async function assertTicketsDescribe(name, exited, provider, pool) {
  const tickets = [];
  provider.beforeAnswer = async () => tickets.push((await pool()).holders[0]);
  await assertAllFinish(provider, { [name]: exited });
  assert.equal(new Set(tickets.map(({ label }) => label)).size, 4, JSON.stringify(tickets));
  assert.ok(tickets.every(({ label, model }) => label.startsWith(`${name}: `) && model));
  assert.deepEqual(tickets.filter(({ priority }) => priority), [tickets[0]]);
  assert.equal(provider.peak, 1);
}

test("with no proxy, Claude Code and Codex go over 2", async (t) => {
  const { provider, run } = await setup(t, 2);
  await assertAllFinish(provider, { claude: run(claude, "job:main", { under: [] }), codex: run(codex, "job:main", { under: [] }) });
  assert.ok(provider.peak > 2, `the peak was ${provider.peak}`);
});

for (const line of lines) {
  test(`Claude Code, Codex and opencode ${line.name} fan out on one pool of 2: never more than 2, and all finish`, async (t) => {
    const { provider, admin, pool, run, opencode } = await setup(t, 2);
    await admin("PATCH", "/v1/pools/p", { paused: true });
    const runs = { claude: run(claude, "job:main"), codex: run(codex, "job:main"), opencode: opencode(line, provider.url) };
    await until(async () => (await pool()).waiting === 3);
    assert.deepEqual((await pool()).queue.map(({ priority }) => priority), ["high", "high", "high"]);
    await admin("PATCH", "/v1/pools/p", { paused: false });
    await assertAllFinish(provider, runs);
    assert.equal(provider.peak, 2);
  });

  test(`opencode ${line.name} with no plugin, behind a team proxy, has its subagents named and its prompt go first`, async (t) => {
    const { provider, pool, teamProxy, opencode } = await setup(t, 1);
    await assertTicketsDescribe("opencode", opencode(line, (await teamProxy()).url, { apiKey: TOKEN, plugin: undefined }), provider, pool);
  });

  test(`opencode ${line.name} with no plugin stops when it is evicted`, async (t) => {
    const { provider, admin, pool, teamProxy, opencode } = await setup(t, 1);
    await admin("PATCH", "/v1/pools/p", { paused: true });
    const exited = opencode(line, (await teamProxy()).url, { apiKey: TOKEN, plugin: undefined });
    await until(async () => (await pool()).waiting);
    await admin("POST", "/v1/evict", { pool: "p", user: "dev" });
    assert.match((await exited).output, /evicted from pool p/);
    assert.equal(provider.requests.length, 0);
  });

  test(`opencode ${line.name} with its plugin, behind a team proxy, finishes at cap 1`, async (t) => {
    const { provider, teamProxy, opencode } = await setup(t, 1);
    await assertAllFinish(provider, { opencode: opencode(line, (await teamProxy()).url, { apiKey: TOKEN }) });
    assert.equal(provider.peak, 1);
  });
}

test("Codex on its built-in provider falls back from its WebSocket, and is counted", async (t) => {
  const { provider, run } = await setup(t, 1);
  await assertAllFinish(provider, { codex: run(builtInCodex, "job:main") });
  assert.equal(provider.peak, 1);
});

test("with the service killed, Claude Code's answer goes on, and its subagents finish", async (t) => {
  const { provider, service, run } = await setup(t, 2);
  provider.midway = latch();
  const exited = run(claude, "job:main");
  await until(() => provider.requests[0]?.begun);
  await service.stop();
  await sleep(3000); // The proxy takes the service to be away after 2 s.
  provider.midway.open();
  await assertAllFinish(provider, { claude: exited });
  assert.match((await exited).output, /capsvc: requests go on uncounted/);
});

for (const agent of [claude, codex]) {
  test(`${agent.name}: tickets name the subagent and the model, and only the prompt's request is high`, async (t) => {
    const { provider, pool, run } = await setup(t, 1);
    await assertTicketsDescribe(agent.name, run(agent, "job:main"), provider, pool);
  });

  test(`${agent.name}: an eviction while it waits stops it, and it shows why`, async (t) => {
    const { provider, admin, pool, run } = await setup(t, 1);
    await admin("PATCH", "/v1/pools/p", { paused: true });
    const exited = run(agent, "hello");
    await until(async () => (await pool()).waiting);
    await admin("POST", "/v1/evict", { pool: "p", user: "dev" });
    const { code, output } = await exited;
    assert.equal(code, 1);
    assert.match(output, /evicted from pool p/);
    assert.equal(provider.requests.length, 0);
  });

  test(`${agent.name}: an eviction in mid-stream stops it, and its retry is not sent on`, async (t) => {
    const { provider, admin, run } = await setup(t, 1);
    provider.midway = latch();
    const exited = run(agent, "hello");
    await until(() => provider.requests[0]?.begun);
    await admin("POST", "/v1/evict", { pool: "p", user: "dev" });
    const { code, output } = await exited;
    assert.equal(code, 1);
    assert.match(output, /evicted from pool p/);
    assert.equal(provider.requests.length, 1);
  });

  test(`${agent.name}: behind a team proxy its key is a token, which the provider never gets`, async (t) => {
    const { provider, teamProxy, run } = await setup(t, 1);
    const direct = { baseURL: (await teamProxy()).url, under: [] };
    const refused = await run(agent, "hello", direct);
    assert.match(refused.output, /must be a valid capsvc token/);
    assert.equal(provider.requests.length, 0);

    assert.match((await run(agent, "hello", { ...direct, key: TOKEN })).output, /all done/);
    const headers = JSON.stringify(provider.requests[0].headers);
    assert.ok(headers.includes("upstream-key") && !headers.includes(TOKEN), headers);
  });
}
