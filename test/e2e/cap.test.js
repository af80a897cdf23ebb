// The main job: real opencode processes share one cap. Concurrency is counted at the model.
import assert from "node:assert/strict";
import { test } from "node:test";
import { latch } from "../plugin/latch.js";
import { until } from "../support/servers.js";
import { fanOut, jobs, onEachLine } from "./suite.js";

onEachLine("one cap", (setup) => {
  test("two users in two processes run 2 at once under a pool cap of 2, and all 8 run", async (t) => {
    const { model, pool, project, opencode, hold, request, running } = await setup(t, { cap: 2 });
    const go = latch();
    hold([...jobs("a", 4), ...jobs("b", 4)], go);
    const dev1 = await project({ user: "dev1" });
    const dev2 = await project({ user: "dev2" }, { opencode: await opencode() });
    await Promise.all([dev1.start("dev1", fanOut(jobs("a", 4))), dev2.start("dev2", fanOut(jobs("b", 4)))]);
    const { holders, queue } = await pool.reaches(2, 6);
    assert.deepEqual(new Set([...holders, ...queue].map((ticket) => ticket.user)), new Set(["dev1", "dev2"]));
    await running(2);
    go.open();
    await Promise.all([request("dev1", 2), request("dev2", 2)]);
    assert.equal(model.started().length, 8);
    assert.equal(model.peak(), 2);
    await pool.reaches(0, 0);
  });

  test("one user's two processes run 1 at once with OPENCODE_SUBAGENT_MAX=1", async (t) => {
    const { model, pool, project, opencode, hold, request } = await setup(t, { cap: 4 });
    const go = latch();
    hold([...jobs("a", 3), ...jobs("b", 3)], go);
    await Promise.all(
      ["a", "b"].map(async (name) => {
        const terminal = await project({}, { opencode: await opencode({ OPENCODE_SUBAGENT_MAX: "1" }) });
        await terminal.start(name, fanOut(jobs(name, 3)));
      }),
    );
    await pool.reaches(1, 5);
    go.open();
    await Promise.all([request("a", 2), request("b", 2)]);
    assert.equal(model.started().length, 6);
    assert.equal(model.peak(), 1);
  });

  test("when the first of 8 fails, the rest run one at a time in the order asked", async (t) => {
    const { model, pool, project, request } = await setup(t, { cap: 1 });
    model.script("a1", { status: 400 });
    await (await project()).start("main", fanOut(jobs("a", 8)));
    assert.match((await request("main", 2)).text, /the stand-in refuses/);
    assert.deepEqual(model.started(), jobs("a", 8));
    assert.equal(model.peak(), 1);
    await pool.reaches(0, 0);
  });

  for (const [where, options] of [["capsvc", {}], ["the process", { url: "", max: 1 }]]) {
    test(`after Esc with three queued in ${where}, none starts and no ticket is left`, async (t) => {
      const { model, pool, project, hold, request } = await setup(t, { cap: 1 });
      hold(["a1"], latch());
      const app = await project(options);
      const main = await app.start("main", fanOut(jobs("a", 4)));
      await request("a1");
      await until(() => app.notices().some((notice) => notice.includes("and 2 more")));
      await app.abort(main);
      await pool.reaches(0, 0, 10_000);
      // A later subagent is behind the three in any queue they might still be in.
      await app.start("later", fanOut(["b"]));
      await request("later", 2);
      assert.deepEqual(model.started(), ["a1", "b"]);
    });
  }

  test("two subagents that each start three more run 1 at once, with no deadlock", async (t) => {
    const { model, pool, project, request } = await setup(t, { cap: 1 });
    model.script("a", fanOut(jobs("a", 3)));
    model.script("b", fanOut(jobs("b", 3)));
    await (await project({ idleSeconds: 3600 })).start("main", fanOut(["a", "b"]));
    await request("main", 2);
    assert.deepEqual(model.started().toSorted(), ["a", ...jobs("a", 3), "b", ...jobs("b", 3)]);
    assert.deepEqual([model.of("a").length, model.of("b").length], [2, 2]);
    assert.equal(model.peak(), 1);
    await pool.reaches(0, 0);
  });

  test("four background subagents run 1 at once", async (t) => {
    const { model, pool, project, hold, request } = await setup(t, { cap: 1 });
    const go = latch();
    hold(jobs("a", 4), go);
    await (await project()).start("main", fanOut(jobs("a", 4), { background: true }));
    await request("main", 2);
    await pool.reaches(1, 3);
    go.open();
    await pool.reaches(0, 0);
    assert.deepEqual(model.started(), jobs("a", 4));
    assert.equal(model.peak(), 1);
  });

  test("a killed holder's slot is granted again within 3 s", async (t) => {
    const { pool, project, opencode, hold, request } = await setup(t, { cap: 1 });
    hold(["a", "b"], latch());
    const doomed = await opencode();
    await (await project({}, { opencode: doomed })).start("first", fanOut(["a"]));
    await request("a");
    await (await project()).start("second", fanOut(["b"]));
    await pool.reaches(1, 1);
    const killedAt = performance.now();
    await doomed.stop("SIGKILL");
    const ms = Math.round((await request("b")).at - killedAt);
    t.diagnostic(`the next subagent's request reached the model ${ms} ms after the kill`);
    // The grant's own time is in the snapshot, so a busy machine's delay in starting "b" is not counted.
    const [holder] = (await pool.slots()).holders;
    assert.ok(performance.now() - holder.held_ms - killedAt < 3000);
  });

  test("with no url, 2 run at once over all projects and providers, and the log says so", async (t) => {
    const { model, project, hold, request, running } = await setup(t);
    const go = latch();
    hold([...jobs("a", 4), ...jobs("b", 2)], go);
    const one = await project({ url: "" });
    await one.start("one", fanOut(jobs("a", 4)));
    await running(2);
    const two = await project({ url: "" }, { providers: ["another"] });
    await two.start("two", fanOut(jobs("b", 2)));
    await until(() => two.notices().some((notice) => /waiting for another: 3rd in line, 2 of 2 slots of this process/.test(notice)));
    go.open();
    await Promise.all([request("one", 2), request("two", 2)]);
    assert.equal(model.started().length, 6);
    assert.equal(model.peak(), 2);
    assert.match(one.notices()[0], /active with no url: at most 2 at once/);
  });
});
