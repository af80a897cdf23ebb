// The plugin's notices, as the real terminal UI shows them in tmux.
import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { test } from "node:test";
import { latch } from "../plugin/latch.js";
import { serve } from "../plugin/proxy.js";
import { freePort, until } from "../support/servers.js";
import { noTmux, openTerminal } from "../support/terminal.js";
import { makeHome, pluginDir, scratchDir } from "./opencode.js";
import { fanOut, jobs, onEachLine } from "./suite.js";

onEachLine("terminal UI", (setup, line) => {
  async function openUI(t, directory) {
    const emptyRegistry = await serve(t, (request, response) => response.writeHead(404).end());
    const { env, log } = makeHome({ npm_config_registry: emptyRegistry });
    return { log, ...openTerminal(t, [line.bin, ...line.standalone], { env, cwd: directory }) };
  }

  test("a fan-out of 30 shows one notice for as long as it waits, and none of it reaches the model", { skip: noTmux }, async (t) => {
    const { model, pool, capsvc, write, request } = await setup(t, { cap: 1 });
    const free = await pool.occupy(t);
    const asked = latch();
    model.script("main", { ...fanOut(jobs("a", 30)), after: asked });
    const { log, screen, shows, type } = await openUI(t, write({}, { spec: `opencode-capsvc@${capsvc.url}/plugin.tgz` }).directory);
    await shows(/Ask anything/);
    type("job:main");
    await shows(/job:main/);
    await until(() => (type("Enter"), model.of("main").length), "the prompt to be sent");
    const keepAhead = setInterval(() => pool.acquire("ahead").catch(() => {}), 1000);
    t.after(() => clearInterval(keepAhead));
    await pool.acquire("ahead");
    asked.open();
    const askedAt = performance.now();
    await shows(/waiting for \w+: 2nd in line, the pool is/);
    await pool.reaches(1, 31);
    await until(async () => {
      await shows(/waiting for \w+: 2nd in line/, 3000);
      return /(3[5-9]|[45]\d) s/.test(screen());
    }, "the notice to count 35 s");
    // The log mentions a long wait again every 30 s.
    const logged = log().match(/capsvc: waiting/g);
    assert.ok(logged.length <= 1 + (performance.now() - askedAt) / 30_000, `${logged.length} lines in the log`);

    await pool.release("ahead");
    await free();
    await request("main", 2);
    await until(() => !/in line/.test(screen()), "the notice to go");
    for (const { whole } of model.requests) assert.doesNotMatch(whole, /waiting for p|in line(,| for)/);
  });

  test("a wrong port is shown before anything is typed, and once, though the plugin is there twice", { skip: noTmux }, async (t) => {
    const { write } = await setup(t);
    const options = { url: `http://127.0.0.1:${await freePort()}` };
    const copy = scratchDir("copy");
    cpSync(pluginDir, copy, { recursive: true });
    const { screen, shows } = await openUI(t, write(options, { otherPlugin: [copy, options] }).directory);
    await shows(/not active: no answer from/);
    assert.equal(screen().match(/not active|plugin failed/g).length, 1, screen());
  });
});
