// The wait as the desktop app and the web UI show it: a mark on the main session's title.
import assert from "node:assert/strict";
import { test } from "node:test";
import { latch } from "../plugin/latch.js";
import { until } from "../support/servers.js";
import { makeHome, runOpencode, scratchDir } from "./opencode.js";
import { fanOut, jobs, onEachLine, shell } from "./suite.js";

const titleLike = (app, session, pattern) => until(async () => pattern.test(await app.title(session)), `a title like ${pattern}`);
const MARKED = /^\[capsvc: 1st in line for \w+\] a test$/;
const PLAIN = /^a test$/;

onEachLine("titles", (setup, line) => {
  test("a title shows the wait and is put back, and no request made meanwhile carries the mark", async (t) => {
    const { model, pool, project, request } = await setup(t, { cap: 1 });
    const marked = latch();
    const free = await pool.occupy(t);
    const app = await project();
    const main = await app.start("main", fanOut(jobs("a", 2), { background: true }), { after: marked, ...shell() });
    await titleLike(app, main, MARKED);
    // The main session is not counted, so it makes requests while its subagents wait.
    marked.open();
    await request("main", 3);
    await app.idle(main);
    await app.compact(main, pool.name);
    await request("compaction");
    assert.match(await app.title(main), MARKED);
    await free();
    await request("a2");
    await titleLike(app, main, PLAIN);
    for (const { whole } of model.requests) assert.doesNotMatch(whole, /\[capsvc|in line for|waiting for p/);
  });

  test("Esc puts the title back", async (t) => {
    const { pool, project } = await setup(t, { cap: 1, per: "request" });
    await pool.occupy(t);
    const app = await project();
    const main = await app.start("main");
    await titleLike(app, main, MARKED);
    await app.abort(main);
    await titleLike(app, main, PLAIN);
  });

  test("a first prompt that waits still gets its generated title", async (t) => {
    const { pool, project } = await setup(t, { cap: 1, per: "request" });
    const free = await pool.occupy(t);
    const app = await project();
    const main = await app.create({ title: undefined });
    await app.prompt(main, "job:main");
    await app.noticeLike(/waiting for/);
    if (line.name === "1.19") await titleLike(app, main, /^\[capsvc: .*\] New session/);
    await free();
    await titleLike(app, main, /^done$/);
  });

  test("an exit in the middle of a wait puts the title back", async (t) => {
    const { model, pool, write, opencode } = await setup(t, { cap: 1 });
    await pool.occupy(t);
    const finish = latch();
    model.script("main", fanOut(["a"], { background: true }), { after: finish });
    const [home, { directory }] = [makeHome(), write()];
    const run = runOpencode(line, directory, "job:main", {}, { home, standalone: true });
    t.after(() => run.stop());
    await until(() => /capsvc: waiting/.test(run.log()));
    // This one only looks, with no plugin to take a mark off.
    const onlooker = (await opencode({}, home)).open(scratchDir("empty"));
    const main = model.of("main")[0].session;
    await titleLike(onlooker, main, MARKED);
    finish.open();
    await run.exited;
    assert.match(await onlooker.title(main), PLAIN);
  });

  test("the mark of a killed opencode is taken off when the project is next opened", async (t) => {
    const { pool, project, opencode } = await setup(t, { cap: 1, per: "request" });
    await pool.occupy(t);
    const doomed = await opencode();
    const app = await project({}, { opencode: doomed });
    const main = await app.start("main");
    await titleLike(app, main, MARKED);
    await doomed.stop("SIGKILL");
    await pool.set({ per: "subagent" });
    const again = (await opencode({}, doomed.home)).open(app.directory);
    await again.prompt(await again.create({ title: "another" }), "job:another");
    await titleLike(again, main, PLAIN);
  });
});
