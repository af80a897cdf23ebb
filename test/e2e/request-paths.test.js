// In a request pool, every way of starting work stays under the cap, main sessions included.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { latch } from "../plugin/latch.js";
import { createPool } from "../plugin/pool.js";
import { startProxy } from "../plugin/proxy.js";
import { until } from "../support/servers.js";
import { everything, fanOut, jobs, onEachLine, shell } from "./suite.js";

/** Each starts its work in a pool with a cap of 1, waits for it, and gives the subagents that must have run. */
const paths = {
  async "a fan-out in each of two directories"({ project, request }) {
    for (const name of ["a", "b"]) await (await project()).start(name, fanOut(jobs(name, 2)));
    await Promise.all([request("a", 2), request("b", 2)]);
    return ["a1", "a2", "b1", "b2"];
  },

  async "background subagents"({ project, request }) {
    await (await project()).start("main", fanOut(jobs("a", 3), { background: true }));
    await request("a3");
    return jobs("a", 3);
  },

  async "subagents promoted to the background"({ pool, project, hold, request }) {
    const go = latch();
    hold(["a1"], go);
    const app = await project();
    const main = await app.start("main", fanOut(jobs("a", 3)));
    await pool.reaches(1, 2);
    await app.promote(main);
    await pool.reaches(1, 3);
    go.open();
    assert.ok((await request("main", 2)).at < (await request("a2")).at, "the main session goes ahead of its subagents");
    await request("a3");
    return jobs("a", 3);
  },

  async "children launched through the API, one stopped while it waits"({ pool, project, hold }) {
    const go = latch();
    hold(["a1"], go);
    const app = await project();
    const parentID = await app.create();
    const children = [];
    for (const job of jobs("a", 3)) {
      children.push(await app.create({ parentID }));
      await app.prompt(children.at(-1), `job:${job}`);
      await pool.reaches(1, children.length - 1);
    }
    await app.abort(children[1]);
    await pool.reaches(1, 1);
    go.open();
    await app.idle(...children);
    return ["a1", "a3"];
  },

  async "grandchildren whose parent's answer lingers"({ model, project, request }) {
    model.script("a", { ...fanOut(jobs("g", 3)), linger: request("a").then(() => sleep(700)) });
    await (await project()).start("main", fanOut(["a"]));
    await request("main", 2);
    return ["a", ...jobs("g", 3)];
  },

  async "a subagent beside its background child"({ model, project, request }) {
    model.script("a", fanOut(["b"], { background: true }), shell());
    await (await project()).start("main", fanOut(["a"]));
    await Promise.all([request("b"), request("main", 2)]);
    return ["a", "b"];
  },

  async "one call id in two sessions, and again after a background call"({ project, request }) {
    const app = await project();
    await app.start("one", fanOut(["a"], { id: "call_0", background: true }), fanOut(["b"], { id: "call_0" }));
    await app.start("two", fanOut(["c"], { id: "call_0" }));
    await Promise.all([request("one", 3), request("two", 2)]);
    return ["a", "b", "c"];
  },

  async "a fan-out beside an unanswered permission prompt"({ project, request }) {
    const asking = await project({}, { permission: { task: "ask" } });
    const stuck = await asking.start("stuck", fanOut(["never"]));
    await until(async () => (await asking.permissions(stuck)).length);
    await (await project()).start("main", fanOut(jobs("a", 2)));
    await request("main", 2);
    return jobs("a", 2);
  },

  async "nesting across two providers in opposite directions"({ model, pool, capsvc, project, request }) {
    const other = await createPool(capsvc.url, 1);
    const app = await project({}, { providers: [pool.name, other.name] });
    model.script("a", fanOut(["a1"], { agent: "pinned" }));
    model.script("b", fanOut(["b1"], { agent: "first" }));
    await app.start("one", fanOut(["a"], { agent: "first" }));
    await app.start("two", fanOut(["b"], { agent: "pinned" }));
    await Promise.all([request("one", 2), request("two", 2)]);
    assert.equal(model.peak(({ provider }) => provider === other.name), 1);
    assert.equal((await other.reaches(0, 0)).recent.length, 3);
    return ["a", "a1", "b", "b1"];
  },

  async "slash commands' subtasks, one stopped and one with an unknown agent"({ pool, project, hold, request }, line) {
    const go = latch();
    hold(["a"], go);
    const app = await project();
    const [holder, waiter, lost, last] = await Promise.all([1, 2, 3, 4].map(() => app.create()));
    app.command(holder, "sub", "job:a");
    await request("a");
    app.command(waiter, "sub", "job:b");
    const subtaskWaits = async () => (await pool.slots()).queue.some(({ label }) => label.endsWith("worker"));
    await until(subtaskWaits);
    // 2.x runs a subtask in the background, where stopping its parent does not reach it.
    await app.abort(line.name === "2.x" ? (await app.children(waiter))[0] : waiter);
    await until(async () => !(await subtaskWaits()));
    app.command(lost, "lost", "job:c");
    app.command(last, "sub", "job:d");
    go.open();
    await request("d");
    return ["a", "d"];
  },

  async "a finished subagent that is resumed, and sent a follow-up"({ model, project, request }) {
    const app = await project();
    const main = await app.start("main", fanOut(["a"]));
    const { session } = await request("a");
    await request("main", 2);
    await app.idle(main);
    model.script("resume", { calls: [{ job: "resumed", resume: session }, { job: "beside" }] });
    await app.prompt(main, "job:resume");
    await request("resume", 2);
    await Promise.all([app.prompt(session, "job:followed"), app.start("other")]);
    await Promise.all([request("followed"), request("other")]);
    return ["a", "beside", "followed", "resumed"];
  },

  async "a subagent stopped while its grant is on the way"({ pool, capsvc, project, request }, line, t) {
    const proxy = await startProxy(t, capsvc.url);
    const [granted, deliver] = [latch(), latch()];
    proxy.beforeAnswer = (call) => call.answer.state === "held" && call.body.label.endsWith("worker") && (granted.open(), deliver);
    const app = await project({ url: proxy.url });
    const main = await app.start("main", fanOut(["a"]));
    await granted;
    await app.abort(main);
    await pool.reaches(0, 0, 10_000);
    deliver.open();
    await app.start("later", fanOut(["b"]));
    await request("later", 2);
    return ["b"];
  },

  async "titles and compaction"({ model, pool, project, request }) {
    const app = await project();
    for (const job of ["title", "compaction"]) model.script(job, { ms: 300 }, { ms: 300 });
    const sessions = [];
    for (const name of ["a", "b"]) {
      model.script(name, fanOut([`${name}1`]));
      sessions.push(await app.create({ title: undefined }));
      await app.prompt(sessions.at(-1), `job:${name}`);
    }
    await Promise.all([request("a", 2), request("b", 2), request("title", 2)]);
    await app.idle(...sessions);
    await Promise.all(sessions.map((session) => app.compact(session, pool.name)));
    await request("compaction", 2);
    await app.idle(...sessions);
    return ["a1", "b1"];
  },
};

/** 1.19 never swaps a plugin while sessions run. */
const swap = (how) => async ({ pool, project, hold, request }) => {
  const go = latch();
  hold(["a1"], go);
  const app = await project();
  await app.start("main", fanOut(jobs("a", 3)));
  await pool.reaches(1, 2);
  await how(app);
  await until(() => app.notices().filter((notice) => notice.includes("active")).length > 1);
  go.open();
  await request("main", 2);
  return jobs("a", 3);
};
const swaps = {
  "subagents across an edit of the plugin's options": swap((app) => app.rewrite({ user: "edited" })),
  "subagents across a full reload": swap((app) => app.reload()),
};

onEachLine("launch paths in a request pool", (setup, line) => {
  for (const [path, start] of Object.entries({ ...paths, ...(line.name === "2.x" && swaps) })) {
    test(`one request at a time, and no ticket left: ${path}`, async (t) => {
      const context = await setup(t, { cap: 1, per: "request" });
      const { model, pool } = context;
      const expected = await start(context, line, t);
      await until(() => !model.running(everything).length);
      await pool.reaches(0, 0, 10_000);
      assert.deepEqual(model.started().toSorted(), expected);
      assert.equal(model.peak(({ provider }) => provider === pool.name), 1);
    });
  }
});
