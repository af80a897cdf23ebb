// Every way of starting a subagent is counted.
import assert from "node:assert/strict";
import { test } from "node:test";
import { latch } from "../plugin/latch.js";
import { createPool } from "../plugin/pool.js";
import { startProxy } from "../plugin/proxy.js";
import { until } from "../support/servers.js";
import { everything, fanOut, jobs, onEachLine } from "./suite.js";

const on = (pool) => (request) => request.child && request.provider === pool.name;

onEachLine("launch paths", (setup, line) => {
  test("two directories of one server share the cap", async (t) => {
    const { model, pool, project, hold, request } = await setup(t, { cap: 1 });
    const go = latch();
    hold([...jobs("a", 2), ...jobs("b", 2)], go);
    for (const name of ["a", "b"]) await (await project()).start(name, fanOut(jobs(name, 2)));
    await pool.reaches(1, 3);
    go.open();
    await Promise.all([request("a", 2), request("b", 2)]);
    assert.equal(model.peak(), 1);
  });

  test("subagents promoted to the background stay under the cap", async (t) => {
    const { model, pool, project, hold, request } = await setup(t, { cap: 1 });
    const go = latch();
    hold(jobs("a", 4), go);
    const app = await project();
    const main = await app.start("main", fanOut(jobs("a", 4)));
    await pool.reaches(1, 3);
    for (let times = 0; times < 3; times++) await app.promote(main);
    await request("main", 2);
    await pool.reaches(1, 3);
    go.open();
    await pool.reaches(0, 0);
    assert.deepEqual(model.started(), jobs("a", 4));
    assert.equal(model.peak(), 1);
  });

  test("children launched through the API are counted, and one stopped while it waits never starts", async (t) => {
    const { model, pool, project, hold } = await setup(t, { cap: 1 });
    const go = latch();
    hold(jobs("a", 4), go);
    const app = await project();
    const parentID = await app.create();
    const children = [];
    for (const job of jobs("a", 4)) {
      children.push(await app.create({ parentID }));
      await app.prompt(children.at(-1), `job:${job}`);
      await pool.reaches(1, children.length - 1);
    }
    await app.abort(children[2]);
    await pool.reaches(1, 2);
    go.open();
    await app.idle(...children);
    assert.deepEqual(model.started(), ["a1", "a2", "a4"]);
    assert.equal(model.peak(), 1);
  });

  test("a child gives way to its four grandchildren only when its own answer has ended", async (t) => {
    const { model, pool, project, request } = await setup(t, { cap: 1 });
    const linger = latch();
    model.script("a", { ...fanOut(jobs("g", 4)), linger });
    await (await project({ idleSeconds: 3600 })).start("main", fanOut(["a"]));
    await request("a");
    // With this kind of provider, only 1.19 starts tools while the answer still streams.
    if (line.name === "1.19") await pool.reaches(1, 4);
    linger.open();
    await request("main", 2);
    assert.deepEqual(model.started(), ["a", ...jobs("g", 4)]);
    assert.equal(model.peak(), 1);
  });

  test("a holder keeps its slot beside its background child", async (t) => {
    const { model, pool, project, request } = await setup(t, { cap: 1 });
    const go = latch();
    model.script("a", fanOut(["b"], { background: true }), { calls: [{ shell: "sleep 1" }] }, { after: go });
    await (await project()).start("main", fanOut(["a"]));
    await request("a", 3);
    const { recent } = await pool.reaches(1, 1);
    assert.deepEqual(recent, []);
    go.open();
    await request("b");
    assert.equal(model.peak(), 1);
  });

  test("the same call id in two sessions makes two tickets, and stopping the waiter leaves the holder", async (t) => {
    const { model, pool, project, hold, request } = await setup(t, { cap: 1 });
    const go = latch();
    hold(["a"], go);
    const app = await project();
    await app.start("one", fanOut(["a"], { id: "call_0" }));
    await request("a");
    const two = await app.start("two", fanOut(["b"], { id: "call_0" }));
    await pool.reaches(1, 1);
    await app.abort(two);
    await pool.reaches(1, 0);
    await app.start("three", fanOut(["c"], { id: "call_0" }));
    await pool.reaches(1, 1);
    go.open();
    await request("three", 2);
    assert.deepEqual(model.started(), ["a", "c"]);
    assert.equal(model.peak(), 1);
  });

  test("a call id that is used again after a background call runs", async (t) => {
    const { model, project, request } = await setup(t, { cap: 1 });
    const app = await project();
    await app.start("main", fanOut(["a"], { id: "call_0", background: true }), fanOut(["b"], { id: "call_0" }));
    await request("b");
    assert.deepEqual(model.started(), ["a", "b"]);
    assert.equal(model.peak(), 1);
  });

  test("another session's unanswered prompt to start a subagent blocks nobody", async (t) => {
    const { model, project, request } = await setup(t, { cap: 1 });
    const asking = await project({}, { permission: { task: "ask" } });
    const stuck = await asking.start("stuck", fanOut(["never"]));
    await until(async () => (await asking.permissions(stuck)).length);
    await (await project()).start("main", fanOut(jobs("a", 2)));
    await request("main", 2);
    assert.deepEqual(model.started(), jobs("a", 2));
  });

  test("an agent pinned to another provider is charged to that provider's pool", async (t) => {
    const { model, pool, capsvc, project, hold, running, request } = await setup(t, { cap: 1 });
    const other = await createPool(capsvc.url, 1);
    const go = latch();
    hold([...jobs("a", 2), ...jobs("b", 2)], go);
    const app = await project({}, { providers: [pool.name, other.name] });
    await app.start("main", { calls: [...fanOut(jobs("a", 2)).calls, ...fanOut(jobs("b", 2), { agent: "pinned" }).calls] });
    await pool.reaches(1, 1);
    assert.match((await other.reaches(1, 1)).holders[0].label, /^project-\w+: pinned$/);
    await running(2);
    go.open();
    await request("main", 2);
    assert.equal(model.of("b1")[0].provider, other.name);
    assert.deepEqual([model.peak(on(pool)), model.peak(on(other))], [1, 1]);
  });

  test("two processes that nest across two providers in opposite directions do not deadlock", async (t) => {
    const { model, pool, capsvc, project, opencode, running, request } = await setup(t, { cap: 1 });
    const other = await createPool(capsvc.url, 1);
    const providers = [pool.name, other.name];
    const bothHold = latch();
    model.script("a", { after: bothHold, ...fanOut(["a1"], { agent: "pinned" }) });
    model.script("b", { after: bothHold, ...fanOut(["b1"], { agent: "first" }) });
    const options = { idleSeconds: 3600 };
    await (await project(options, { providers })).start("one", fanOut(["a"], { agent: "first" }));
    await (await project(options, { providers, opencode: await opencode() })).start("two", fanOut(["b"], { agent: "pinned" }));
    await running(2);
    bothHold.open();
    await Promise.all([request("one", 2), request("two", 2)]);
    assert.deepEqual([model.of("a1")[0].provider, model.of("b1")[0].provider], [other.name, pool.name]);
    assert.deepEqual([model.peak(on(pool)), model.peak(on(other))], [1, 1]);
  });

  test("a slash command's subtask waits beside a task", async (t) => {
    const { model, pool, project, hold, request } = await setup(t, { cap: 1 });
    const go = latch();
    hold(["a"], go);
    const app = await project();
    await app.start("main", fanOut(["a"]));
    await request("a");
    app.command(await app.create(), "sub", "job:b");
    await pool.reaches(1, 1);
    go.open();
    await request("b");
    await pool.reaches(0, 0);
    assert.equal(model.peak(), 1);
  });

  test("a slash command's subtask that is stopped, or names an unknown agent, leaves no ticket", async (t) => {
    const { model, pool, project, hold, request } = await setup(t, { cap: 1 });
    hold(["a"], latch());
    const app = await project();
    const command = async (name, text) => {
      const session = await app.create();
      app.command(session, name, text);
      return session;
    };
    // 2.x runs a subtask in the background, where stopping its parent does not reach it.
    const stop = async (session) => app.abort(line.name === "2.x" ? (await app.children(session))[0] : session);
    const holder = await command("sub", "job:a");
    await request("a");
    const waiter = await command("sub", "job:b");
    await pool.reaches(1, 1);
    await stop(waiter);
    await pool.reaches(1, 0, 10_000);
    await stop(holder);
    await pool.reaches(0, 0, 10_000);
    await command("lost", "job:c");
    await command("sub", "job:d");
    await request("d");
    await pool.reaches(0, 0, 10_000);
    assert.deepEqual(model.started(), ["a", "d"]);
  });

  test("a finished subagent takes a new slot when it is resumed, and when it is sent a follow-up", async (t) => {
    const { model, pool, project, request } = await setup(t, { cap: 1 });
    const app = await project();
    const main = await app.start("main", fanOut(["a"]));
    const { session } = await request("a");
    await request("main", 2);
    await app.idle(main);
    model.script("resume", fanOut(["resumed"], { resume: session }));
    for (const [to, text, job] of [[main, "job:resume", "resumed"], [session, "job:followed", "followed"]]) {
      const free = await pool.occupy(t, `before-${job}`);
      await app.prompt(to, text);
      await pool.reaches(1, 1);
      assert.deepEqual(model.of(job), []);
      await free();
      assert.equal((await request(job)).session, session);
      await app.idle(main, session);
    }
    await pool.reaches(0, 0);
  });

  test("a subagent that is stopped while its grant is on the way never starts", async (t) => {
    const { model, pool, capsvc, project, request } = await setup(t, { cap: 1 });
    const proxy = await startProxy(t, capsvc.url);
    const deliver = latch();
    proxy.beforeAnswer = (call) => call.answer.state === "held" && deliver;
    const app = await project({ url: proxy.url });
    const main = await app.start("main", fanOut(["a"]));
    await pool.reaches(1, 0);
    await app.abort(main);
    await pool.reaches(0, 0, 10_000);
    deliver.open();
    await app.start("later", fanOut(["b"]));
    await request("later", 2);
    assert.deepEqual(model.started(), ["b"]);
  });

  test("main sessions are not counted by default", async (t) => {
    const { pool, project, request } = await setup(t, { cap: 1 });
    await pool.occupy(t);
    await (await project()).start("main");
    await request("main");
    await pool.reaches(1, 0);
  });

  test('with count "all", main sessions, titles, compaction and subagents never exceed the cap', async (t) => {
    const { model, pool, project, request } = await setup(t, { cap: 1 });
    const app = await project({ count: "all", idleSeconds: 3600 });
    const slow = { ms: 300 };
    model.script("title", slow, slow);
    model.script("compaction", slow, slow);
    const sessions = [];
    for (const name of ["a", "b"]) {
      model.script(name, { ...slow, ...fanOut(jobs(name, 2)) }, slow);
      sessions.push(await app.create({ title: undefined }));
      await app.prompt(sessions.at(-1), `job:${name}`);
    }
    await Promise.all([request("a", 2), request("b", 2), request("title", 2)]);
    await app.idle(...sessions);
    await Promise.all(sessions.map((session) => app.compact(session, pool.name)));
    await request("compaction", 2);
    await app.idle(...sessions);
    await pool.reaches(0, 0);
    assert.equal(model.started().length, 4);
    assert.equal(model.peak(everything), 1);
  });

  // 1.19 never swaps a plugin while sessions run.
  const swaps = line.name === "1.19" ? {} : { "an edit of its options": (app) => app.rewrite({ user: "edited" }), "a full reload": (app) => app.reload() };
  for (const [cause, swap] of Object.entries(swaps)) {
    test(`a swap of the plugin on ${cause} loses no ticket and keeps the cap`, async (t) => {
      const { model, pool, project, hold, request } = await setup(t, { cap: 2 });
      const go = latch();
      hold(jobs("a", 4), go);
      const app = await project({ user: pool.name });
      await app.start("main", fanOut(jobs("a", 4)));
      const before = await pool.reaches(2, 2);
      await swap(app);
      await until(() => app.notices().filter((notice) => notice.match(`as (edited|${pool.name})`)).length > 1);
      const ids = ({ holders, queue }) => [...holders, ...queue].map((ticket) => ticket.id);
      assert.deepEqual(ids(await pool.slots()), ids(before));
      go.open();
      await request("main", 2);
      assert.equal(model.started().length, 4);
      assert.equal(model.peak(), 2);
      await pool.reaches(0, 0);
    });
  }
});
