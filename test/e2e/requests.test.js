// A slot per request, priority, and the provider's refusals, in real opencode.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { latch } from "../plugin/latch.js";
import { startProxy } from "../plugin/proxy.js";
import { until } from "../support/servers.js";
import { scratchDir } from "./opencode.js";
import { everything, fanOut, jobs, KINDS, onEachLine, otherPlugin, shell } from "./suite.js";

const per = "request";
const order = (model) => model.requests.map(({ job }) => job);

/** A shell step that lasts until `finish` is called. */
function slowTool() {
  const file = join(scratchDir("tool"), "done");
  return { step: shell(`until [ -e ${file} ]; do sleep 0.05; done`), finish: () => writeFileSync(file, "") };
}

onEachLine("a slot per request", (setup) => {
  test("a subagent holds no slot during a tool, and then goes ahead of those that have not begun", async (t) => {
    const { model, pool, project, hold, request } = await setup(t, { cap: 1, per });
    const [tool, go] = [slowTool(), latch()];
    model.script("a1", tool.step);
    hold(["a2"], go);
    await (await project()).start("main", fanOut(jobs("a", 3)));
    await request("a2");
    await pool.reaches(1, 1);
    tool.finish();
    await pool.reaches(1, 2);
    go.open();
    await request("main", 2);
    assert.deepEqual(order(model), ["main", "a1", "a2", "a1", "a3", "main"]);
    assert.equal(model.peak(everything), 1);
  });

  test("Esc in mid-stream closes the stream, and neither the subagent nor its siblings make another request", async (t) => {
    const { model, pool, project, request, running } = await setup(t, { cap: 1, per });
    model.script("a1", { midway: latch(), ...shell() });
    const app = await project();
    const main = await app.start("main", fanOut(jobs("a", 3)));
    await app.noticeLike(/waiting for/);
    await app.abort(main);
    await app.prompt(main, "job:again");
    await running(0);
    await request("again");
    await pool.reaches(0, 0, 10_000);
    assert.deepEqual(order(model), ["main", "a1", "again"]);
    assert.equal(model.peak(everything), 1);
  });

  test("eviction in mid-stream closes the stream, and the subagent makes no further request", async (t) => {
    const { model, pool, project, request } = await setup(t, { cap: 1, per });
    model.script("a", { midway: latch(), ...shell() });
    const app = await project();
    const main = await app.start("main", fanOut(["a"]));
    await request("a");
    await pool.evict((await pool.slots()).holders[0].id);
    await app.noticeLike(/an administrator evicted/);
    await request("main", 2);
    await app.idle(main);
    assert.deepEqual([order(model), model.running(everything)], [["main", "a", "main"], []]);
    await pool.reaches(0, 0);
  });

  test("a stream that breaks frees its slot at once", async (t) => {
    const { model, pool, project, request } = await setup(t, { cap: 1, per });
    model.script("a1", { broken: true });
    await (await project()).start("main", fanOut(jobs("a", 2)));
    await request("main", 2);
    assert.deepEqual(order(model).slice(0, 3), ["main", "a1", "a2"]);
    assert.equal(model.peak(everything), 1);
    await pool.reaches(0, 0);
  });

  test("a switch of per under running work is followed, in both directions", async (t) => {
    const { model, pool, project, request } = await setup(t, { cap: 1 });
    const [tool, go] = [slowTool(), latch()];
    model.script("a1", tool.step);
    model.script("a2", { after: go, ...shell() });
    const app = await project({ idleSeconds: 3600 });
    await app.start("main", fanOut(jobs("a", 2)));
    await request("a1");
    await pool.reaches(1, 1);
    await pool.set({ per });
    await request("a2", 1, 10_000);
    await app.start("person");
    await pool.reaches(1, 1);
    await pool.set({ per: "subagent" });
    await request("person", 1, 10_000);
    tool.finish();
    await pool.reaches(1, 1);
    go.open();
    await request("main", 2);
    assert.deepEqual(order(model), ["main", "a1", "a2", "person", "a2", "a1", "main"]);
    assert.equal(model.peak(), 1);
  });

  test("when the service stops in mid-turn, the work goes on at the width it had, and is adopted later", async (t) => {
    const { model, pool, capsvc, startService, project, request, running } = await setup(t, { cap: 2, per, flags: [] });
    const [stopped, back] = [latch(), latch()];
    for (const job of jobs("a", 4)) model.script(job, { after: stopped, ...shell() }, { after: back });
    const app = await project();
    await app.start("main", fanOut(jobs("a", 4)));
    await pool.reaches(2, 2);
    await running(2);
    await capsvc.stop();
    stopped.open();
    await until(() => model.running().length === 2 && model.running().every((job) => model.of(job).length === 2));
    await app.start("person");
    await request("person");
    await app.noticeLike(/no answer from .*refused: start capsvc/);
    await startService(["--cap", "2"], capsvc.port);
    await pool.reaches(2, 2);
    back.open();
    await request("main", 2);
    assert.equal(model.requests.filter(({ child }) => child).length, 8);
    assert.equal(model.peak(), 2);
  });

  test("a prompt goes ahead of 100 low tickets, and only its first request is high", async (t) => {
    const { model, pool, capsvc, project, request } = await setup(t, { cap: 1, per });
    const free = await pool.occupy(t);
    for (const id of jobs("low", 100)) await pool.acquire(id, 0, { priority: "low" });
    const proxy = await startProxy(t, capsvc.url);
    const app = await project({ url: proxy.url });
    model.script("main", fanOut(["a"], { background: true }));
    await app.prompt(await app.create({ title: undefined }), "job:main");
    const { queue } = await pool.reaches(1, 102);
    assert.deepEqual([queue[0].priority, queue.at(-1).priority], ["high", "low"]);
    await free();
    await request("main");
    for (const id of jobs("low", 100)) await pool.release(id);
    // The third request of the main session reads its background subagent's report.
    await Promise.all([request("title"), until(() => model.requests.filter(({ child }) => !child).length >= 4)]);
    assert.equal(new Set(proxy.of("acquire").filter(({ body }) => body.priority === "high").map(({ body }) => body.id)).size, 1);
  });

  test("a batch token's prompt is low, though the plugin asks for high", async (t) => {
    const [admin, batch] = ["the-admin-token-0123456789", "the-batch-token-0123456789"];
    const file = join(scratchDir("tokens"), "tokens");
    writeFileSync(file, `${admin} root admin\n${batch} ci batch\n`);
    const { pool, project, request } = await setup(t, { cap: 1, per, flags: ["--tokens-file", file], token: admin });
    const free = await pool.occupy(t);
    await (await project({ token: batch })).start("main");
    await pool.reaches(1, 1);
    await pool.acquire("later");
    assert.deepEqual((await pool.slots()).queue.map(({ user, priority }) => [user, priority]), [["root", undefined], ["ci", "low"]]);
    await Promise.all([pool.release("later"), free()]);
    await request("main");
  });

  test("the released plugin holds the cap in a request pool", async (t) => {
    const { model, pool, project, request } = await setup(t, { cap: 2, per });
    const folder = scratchDir("released");
    execFileSync("tar", ["-xzf", fileURLToPath(new URL("testdata/plugin-0.1.0.tgz", import.meta.url)), "-C", folder]);
    const go = latch();
    for (const job of [...jobs("a", 3), ...jobs("b", 3)]) model.script(job, { after: go, ...shell() });
    await (await project({}, { spec: join(folder, "package") })).start("old", fanOut(jobs("a", 3)));
    await pool.reaches(2, 1);
    await (await project()).start("new", fanOut(jobs("b", 3)));
    await pool.reaches(2, 2);
    go.open();
    await Promise.all([request("old", 2), request("new", 2)]);
    assert.equal(model.peak(({ job }) => job !== "old"), 2);
    await pool.reaches(0, 0);
  });

  test("requests that pass the plugin's fetch by stay under the cap, nested ones too", async (t) => {
    const { model, pool, project, request } = await setup(t, { cap: 1, per });
    model.script("a", { ...fanOut(jobs("g", 2)), linger: request("a").then(() => sleep(500)) });
    model.script("b", shell());
    const app = await project({}, { otherPlugin: otherPlugin("unseen") });
    await app.start("main", fanOut(["a", "b"]));
    await request("main", 2);
    assert.deepEqual(model.started().toSorted(), ["a", "b", "g1", "g2"]);
    assert.equal(model.peak(everything), 1);
    await pool.reaches(0, 0);
  });

  for (const per of KINDS) {
    test(`in a ${per} pool, a refusal is reported, the slot goes to another meanwhile, and the retry keeps its place`, async (t) => {
      const { model, pool, capsvc, project, hold, request } = await setup(t, { cap: 1, per });
      // Two refusals would start a cool-down, in which nobody gets the slot and which ends just as the retry comes.
      await pool.set({ adapt: false });
      const proxy = await startProxy(t, capsvc.url);
      const go = latch();
      model.script("main", { status: 529, headers: { "retry-after-ms": "150" } }, fanOut(jobs("a", 3)));
      model.script("a1", { status: 429 });
      hold(["a2"], go);
      const app = await project({ url: proxy.url });
      await app.prompt(await app.create(), "job:main");
      await request("a2");
      await pool.reaches(1, 2);
      go.open();
      await request("main", 3);
      assert.deepEqual(order(model), ["main", "main", "a1", "a2", "a1", "a3", "main"]);
      const reports = proxy.of("release").filter(({ body }) => body.throttled);
      assert.deepEqual(reports.map(({ body }) => [body.model, body.retry_after_ms, Boolean(body.id), Object.keys(body).length]), [["m", 150, true, 5], ["m", 1000, true, 5]]);
      assert.ok(reports.every(({ answer }) => answer.state));
    });

    test(`in a ${per} pool, a 429 that another plugin repeats in its own fetch takes a slot again, and names it`, async (t) => {
      const { model, pool, project, request } = await setup(t, { cap: 1, per });
      model.script("a", { status: 429 }, { ...fanOut(["g"]), linger: request("a", 2).then(() => sleep(700)) });
      model.script("b", { ms: 500 });
      await (await project({}, { otherPlugin: otherPlugin("retrying") })).start("main", fanOut(["a", "b"]));
      await request("main", 2);
      assert.deepEqual(order(model), ["main", "a", "b", "a", "g", "a", "main"]);
      const { recent } = await pool.reaches(0, 0);
      assert.deepEqual(new Set(model.requests.map(({ slot }) => slot).filter(Boolean)), new Set(recent.map(({ id }) => `${pool.name}=${id}`)));
      assert.equal(model.peak(), 1);
    });
  }

  test('with count "all", a title that is refused, or slower than idleSeconds, stays under the cap', async (t) => {
    const { model, pool, project, request } = await setup(t, { cap: 1 });
    const app = await project({ count: "all", idleSeconds: 0.2 });
    model.script("title", { status: 429, headers: { "retry-after-ms": "100" } }, { ms: 1000 }, { ms: 1000 });
    for (const job of ["a", "b"]) {
      model.script(job, ...jobs("", 3).map(() => ({ ms: 200, ...shell("sleep 0.3") })));
      await app.prompt(await app.create({ title: undefined }), `job:${job}`);
    }
    await request("title", 2);
    await app.start("c");
    await Promise.all([request("a", 4), request("b", 4), request("c")]);
    await pool.reaches(0, 0);
    assert.equal(model.peak(everything), 1);
  });

  test("a provider that refuses above 2 is soon spared, no subagent fails, and the notice says why", async (t) => {
    const { model, project, request } = await setup(t, { cap: 8, per });
    model.limit = 2;
    for (const job of jobs("a", 8)) model.script(job, { ms: 3000 });
    const app = await project();
    await app.start("main", fanOut(jobs("a", 8)));
    await app.noticeLike(/waiting for \w+: .* m: (the provider refused above \d at once \(cap 8\)|cooling down)/);
    await request("main", 2);
    assert.deepEqual(model.started().toSorted(), jobs("a", 8));
    assert.ok(model.refused <= 16, `${model.refused} refusals`);
  });
});
