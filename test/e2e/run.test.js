// `capsvc run -- opencode run` counts once: the plugin borrows the slot that the job holds.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { latch } from "../plugin/latch.js";
import { capsvcBin, until } from "../support/servers.js";
import { makeHome, runOpencode } from "./opencode.js";
import { everything, fanOut, jobs, KINDS, onEachLine } from "./suite.js";

onEachLine("under capsvc run", (setup, line) => {
  /** Runs two jobs at once, each with two subagents, and checks that they fill the cap and no more. */
  async function twoJobs(t, { model, pool, capsvc, write }, cap, home) {
    const go = latch();
    const under = [capsvcBin, "run", "--pool", pool.name, "--"];
    const runs = ["a", "b"].map((job) => {
      model.script(job, { after: go, ...fanOut(jobs(job, 2)) });
      const run = runOpencode(line, write({ count: "all" }).directory, `job:${job}`, { CAPSVC_URL: capsvc.url }, { under, home });
      t.after(() => run.stop());
      return run;
    });
    await until(() => model.running(everything).length === cap, `${cap} requests in flight`);
    await pool.reaches(cap, 2 - cap);
    go.open();
    for (const { code, output } of await Promise.all(runs.map((run) => run.exited))) assert.equal(code, 0, output);
    assert.equal(model.started().length, 4);
    assert.equal(model.peak(everything), cap);
    await pool.reaches(0, 0);
  }

  for (const per of KINDS) {
    for (const cap of [1, 2]) {
      test(`two jobs finish in a ${per} pool with a cap of ${cap}`, async (t) => twoJobs(t, await setup(t, { cap, per }), cap));
    }
  }

  test("a job that names its pool by an alias lends its only slot too", async (t) => {
    const { model, capsvc, write } = await setup(t, { per: "request", flags: ["--cap", "1", "--alias", "job-name=team,provider-name=team"] });
    model.script("main", fanOut(jobs("a", 2)));
    const under = [capsvcBin, "run", "--pool", "job-name", "--"];
    const run = runOpencode(line, write({}, { providers: ["provider-name"] }).directory, "job:main", { CAPSVC_URL: capsvc.url }, { under });
    t.after(() => run.stop());
    await until(() => model.of("main").length === 2);
    assert.equal(model.peak(everything), 1);
  });

  if (line.name !== "2.x") return;

  test("a background server that another client started uses each client's lender and priority", async (t) => {
    const context = await setup(t, { cap: 1, per: "request" });
    const { pool, write } = context;
    const home = makeHome();
    t.after(() => spawnSync(line.bin, ["service", "stop"], { env: home.env }));
    const { directory } = write({}, { permission: { bash: "ask" } });
    const priorityOf = async (env, id) => {
      const free = await pool.occupy(t, id);
      const run = runOpencode(line, directory, "job:main", env, { home });
      const { queue } = await pool.reaches(1, 1);
      await free();
      assert.doesNotMatch((await run.exited).output, /capsvc|permission/i);
      return queue[0].priority;
    };
    assert.equal(await priorityOf({ CAPSVC_PRIORITY: "low" }, "first"), "low");
    assert.equal(await priorityOf({}, "second"), "high");
    await twoJobs(t, context, 1, home);
  });
});
