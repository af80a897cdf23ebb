import assert from "node:assert/strict";
import { test } from "node:test";
import { waiting } from "../../plugin/src/wording.js";
import { until } from "../support/servers.js";
import { latch } from "./latch.js";
import { down } from "./proxy.js";
import { children, setup } from "./setup.js";

test("a wait names its place and each of capsvc's reasons", async (t) => {
  const cases = [
    [{ cap: 1 }, {}, "the pool is full (1 of 1 held)"],
    [{ cap: 5 }, { max: 1 }, "the user is at their cap (1 of 1 held)"],
    [{ cap: 5, models: { m: 1 } }, {}, "m: the model is at its cap (1 of 1 held)"],
    [{ paused: true }, {}, "the pool is paused"],
  ];
  for (const [settings, options, reason] of cases) {
    const { pool, ask, printed, logs } = await setup(t, { options, times: { momentMs: 0 } });
    await ask("main/a");
    await pool.set(settings);
    ask("main/b");
    assert.equal(await until(() => printed[0]), `waiting for ${pool.name}: 1st in line, ${reason}`);
    assert.equal(logs.at(-1), `capsvc: ${printed[0]}`);
  }
});

test("places read as English", () => {
  const place = (position) => waiting({ pool: { name: "p" }, status: { position } }, 0).split(" ")[3];
  assert.equal([1, 2, 3, 4, 11, 12, 13, 21, 102, 111].map(place).join(" "), "1st 2nd 3rd 4th 11th 12th 13th 21st 102nd 111th");
});

test("a fan-out of 30 gives one notice from first to last", async (t) => {
  const { ask, drain, printed } = await setup(t, { options: { url: "", max: 1 }, times: { momentMs: 100 } });
  children(30).forEach((session) => ask(session));
  assert.match(await until(() => printed[0]), /1st in line, .* \(and 28 more here\)$/);
  await drain(0, 30);
  assert.equal(printed.length, 1);
});

test("a long wait is mentioned again", async (t) => {
  const { ask, printed } = await setup(t, { times: { momentMs: 0, remindMs: 100 } });
  children(2).forEach((session) => ask(session));
  assert.match(await until(() => printed[1]), /^waiting for/);
});

test("a wait is drawn again and again with its latest place, and is cleared when it ends", async (t) => {
  const { pool, ask, drawings, printed } = await setup(t, { flags: ["--lease", "6s"], times: { momentMs: 0, redrawMs: 50 } });
  const free = await pool.occupy(t);
  await pool.acquire("ahead");
  const asked = ask("main/a");
  await until(() => /2nd in line, the pool is full .* · \d+ s$/.test(drawings.at(-1)));
  await pool.release("ahead");
  await until(() => /1st in line/.test(drawings.at(-1)));
  assert.ok(drawings.every(Boolean));
  await Promise.all([free(), asked]);
  await until(() => drawings.at(-1) === "");
  assert.equal(printed.length, 1);
});

test("work that waits again comes back into view only if that takes a while, and is not written again", async (t) => {
  const { pool, ask, drawings, printed } = await setup(t, { per: "request", times: { momentMs: 0, againMs: 1000 } });
  const timeToView = async (id) => {
    const free = await pool.occupy(t, id);
    const began = performance.now();
    const asked = ask("main/a");
    await until(() => drawings.at(-1));
    const ms = performance.now() - began;
    await free();
    (await asked).end();
    await until(() => !drawings.at(-1));
    return ms;
  };
  await timeToView("first");
  assert.ok((await timeToView("second")) >= 1000);
  assert.equal(printed.length, 1);
});

test("a wait that turns into an outage stays in view, and says so", async (t) => {
  const { pool, proxy, ask, drawings } = await setup(t, { flags: ["--lease", "6s"], times: { momentMs: 0, outageMs: 500, redrawMs: 50 } });
  await pool.occupy(t);
  ask("main/a");
  await until(() => drawings.length);
  proxy.meddle = down;
  await until(() => /^no answer from .* · \d+ s$/.test(drawings.at(-1)));
  assert.ok(drawings.every(Boolean));
});

test("each main session's title shows its own first waiter, and keeps a change that is made meanwhile", async (t) => {
  const titles = { one: "Fix the shop", two: "Write [docs]", idle: "At rest" };
  const { pool, gate, ask } = await setup(t, { titles, times: { momentMs: 0, redrawMs: 50 } });
  await ask("one/a");
  for (const session of ["one/a/x", "one/b", "two/a", "untitled/a"]) ask(session);
  const mark = (place) => `[capsvc: ${place} in line for ${pool.name}]`;
  await until(() => titles.one === `${mark("1st")} Fix the shop` && titles.two === `${mark("3rd")} Write [docs]`);
  titles.one = `${mark("1st")} Renamed`;
  titles.two = "Generated";
  await until(() => titles.two === `${mark("3rd")} Generated`);
  for (const session of ["one/a/x", "one/b", "two/a", "untitled/a"]) gate.end(session);
  await until(() => !JSON.stringify(titles).includes("capsvc"));
  assert.deepEqual(titles, { one: "Renamed", two: "Generated", idle: "At rest" });
});

test("a title is back before an exit ends, even if its mark was still being written", async (t) => {
  const [titles, writing, written] = [{ main: "Mine" }, latch(), latch()];
  const retitle = (id, title) => (writing.open(), written.then(() => (titles[id] = title)));
  const { pool, gate, project, ask } = await setup(t, { titles, host: { retitle }, times: { momentMs: 0, exitMs: 30_000 } });
  await pool.occupy(t);
  ask("main/a");
  await writing;
  const closed = gate.close(project);
  written.open();
  await closed;
  assert.equal(titles.main, "Mine");
});

test("an opencode that cannot show anything holds no work up", async (t) => {
  const fails = () => Promise.reject(new Error("no"));
  const tried = latch();
  const host = { log: fails, print: fails, draw: fails, findSessions: fails, retitle: () => (tried.open(), fails()) };
  const { pool, ask } = await setup(t, { titles: { main: "Mine" }, host, times: { momentMs: 0 } });
  const free = await pool.occupy(t);
  const asked = ask("main/a");
  await Promise.all([tried.then(free), asked]);
  await pool.reaches(1, 0);
});
