// Each way of installing the plugin loads it, in a headless `opencode run`.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { latch } from "../plugin/latch.js";
import { serve } from "../plugin/proxy.js";
import { until } from "../support/servers.js";
import { pluginDir, runOpencode, scratchDir } from "./opencode.js";
import { fanOut, jobs, onEachLine } from "./suite.js";

const forms = {
  "capsvc's own /plugin.tgz": async (url) => `opencode-capsvc@${url}/plugin.tgz`,
  "the spec that changes with the plugin": async (url) => `opencode-capsvc@${url}${(await (await fetch(`${url}/v1/me`)).json()).plugin}`,
  "npm pack's tarball": async () => {
    const cwd = scratchDir("pack");
    const name = execFileSync("npm", ["pack", "--silent", "--offline", pluginDir], { cwd, encoding: "utf8" });
    return `opencode-capsvc@file:${join(cwd, name.trim())}`;
  },
  "a path": async () => pluginDir,
};

onEachLine("install", (setup, line) => {
  for (const [form, specFor] of Object.entries(forms)) {
    test(`it loads from ${form}, caps, and logs that it is active`, async (t) => {
      const { model, pool, capsvc, write } = await setup(t, { cap: 1 });
      model.script("main", fanOut(jobs("a", 3)));
      const { directory } = write({ url: "{env:TEAM_CAPSVC}" }, { spec: await specFor(capsvc.url) });
      const emptyRegistry = await serve(t, (request, response) => response.writeHead(404).end());
      const run = runOpencode(line, directory, "job:main", { TEAM_CAPSVC: capsvc.url, npm_config_registry: emptyRegistry });
      t.after(() => run.stop());
      const { code, output } = await run.exited;
      assert.equal(code, 0, output);
      assert.ok(run.log().includes(`capsvc: active: sharing slots through ${capsvc.url}`), run.log());
      assert.deepEqual(model.started(), jobs("a", 3));
      assert.equal(model.peak(), 1);
      assert.equal((await pool.reaches(0, 0)).recent.length, 3);
    });
  }

  test("a headless run logs the wait, and its normal exit releases every ticket", async (t) => {
    const { model, pool, write, hold } = await setup(t, { cap: 1 });
    const finish = latch();
    hold(["a1"], latch());
    model.script("main", fanOut(jobs("a", 3), { background: true }), { after: finish });
    const run = runOpencode(line, write().directory, "job:main");
    t.after(() => run.stop());
    await pool.reaches(1, 2);
    await until(() => /capsvc: waiting for \w+: 1st in line, the pool is full/.test(run.log()));
    finish.open();
    await run.exited;
    const { recent } = await pool.reaches(0, 0);
    assert.equal(recent.filter((ticket) => ticket.reason !== "lapsed").length, 3);
    assert.deepEqual(model.started(), ["a1"]);
  });
});
