// What capsvc proxy writes to a terminal, as tmux shows it.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { capsvcBin, startCapsvc, until } from "../support/servers.js";
import { noTmux, openTerminal } from "../support/terminal.js";
import { claude, codex, environment } from "./agents.js";
import { startProvider } from "./provider.js";

test("a script in a terminal is told why it waits, and nothing is drawn over an agent's UI", { skip: noTmux }, async (t) => {
  const provider = await startProvider();
  const service = await startCapsvc(["--per", "request", "--recovery", "0s", "--lease", "9s"]);
  t.after(() => (provider.stop(), service.stop()));
  const pause = (paused) => fetch(`${service.url}/v1/pools/p`, { method: "PATCH", body: JSON.stringify({ paused }) });
  const queue = async () => (await (await fetch(`${service.url}/slots?pool=p`)).json()).pools[0].queue;
  await pause(true);

  const proxy = [capsvcBin, "proxy", "--url", service.url, "--pool", "p", "--upstream", provider.url, "--"];
  const open = (env, ...command) => openTerminal(t, [...proxy, ...command], { env });
  const agents = [claude, codex].map((agent) => {
    const env = environment(agent, provider.url);
    const welcomed = { hasCompletedOnboarding: true, customApiKeyResponses: { approved: [env.ANTHROPIC_API_KEY] }, projects: { [env.HOME]: { hasTrustDialogAccepted: true } } };
    writeFileSync(join(env.HOME, ".claude.json"), JSON.stringify(welcomed));
    return open(env, agent.command("")[0], "hello");
  });
  await until(async () => (await queue()).length === 3);
  const tickets = (await queue()).map(({ label, priority = "normal" }) => `${label} ${priority}`);
  assert.deepEqual(tickets.sort(), ["claude: main high", "codex: main high", "codex: title normal"]);

  // The script began to wait last, so the agents' notices were due before its own.
  const script = open(environment(claude, provider.url), process.execPath, "-e", `fetch(process.env.OPENAI_BASE_URL + "/responses", { method: "POST" })`);
  await script.shows(/capsvc: waiting for a slot in p at position 4: the pool is paused/);
  for (const { screen } of agents) assert.doesNotMatch(screen(), /capsvc:/);
  await pause(false);
  for (const { shows } of agents) await shows(/all done/);
});
