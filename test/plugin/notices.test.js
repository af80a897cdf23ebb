import assert from "node:assert/strict";
import { test } from "node:test";
import { waiting } from "../../plugin/src/wording.js";
import { until } from "../support/servers.js";
import { children, setup } from "./setup.js";

test("a wait names its place and each of capsvc's reasons", async (t) => {
  const cases = [
    [{ cap: 1 }, {}, "the pool is full (1 of 1 held)"],
    [{ cap: 5 }, { max: 1 }, "the user is at their cap (1 of 1 held)"],
    [{ cap: 5, models: { m: 1 } }, {}, "m: the model is at its cap (1 of 1 held)"],
    [{ paused: true }, {}, "the pool is paused"],
  ];
  for (const [settings, options, reason] of cases) {
    const { pool, ask, toasts, logs } = await setup(t, { options, times: { momentMs: 0 } });
    await ask("main/a");
    await pool.set(settings);
    ask("main/b");
    assert.equal(await until(() => toasts[0]), `waiting for ${pool.name}: 1st in line, ${reason}`);
    assert.equal(logs.at(-1), `capsvc: ${toasts[0]}`);
  }
});

test("places read as English", () => {
  const place = (position) => waiting({ pool: { name: "p" }, status: { position } }, 0).split(" ")[3];
  assert.equal([1, 2, 3, 4, 11, 12, 13, 21, 102, 111].map(place).join(" "), "1st 2nd 3rd 4th 11th 12th 13th 21st 102nd 111th");
});

test("a fan-out of 30 gives one notice from first to last", async (t) => {
  const { ask, drain, toasts } = await setup(t, { options: { url: "", max: 1 }, times: { momentMs: 100 } });
  children(30).forEach((session) => ask(session));
  assert.match(await until(() => toasts[0]), /1st in line, .* \(and 28 more here\)$/);
  await drain(0, 30);
  assert.equal(toasts.length, 1);
});

test("a long wait is mentioned again", async (t) => {
  const { ask, toasts } = await setup(t, { times: { momentMs: 0, remindMs: 100 } });
  children(2).forEach((session) => ask(session));
  assert.match(await until(() => toasts[1]), /^waiting for/);
});

test("a main session whose token is refused goes on, and a notice says once that it is not counted", async (t) => {
  const token = "the-right-token-0123456789";
  const { ask, toasts } = await setup(t, { per: "request", flags: ["--token", token], token, options: { token: "another" } });
  for (const session of ["main", "other"]) await ask(session);
  assert.match(toasts.join("\n"), /^main sessions are not counted: the service refused the token[^\n]*$/);
});

test("an ignored max is logged at start and shown once", async (t) => {
  const { ask, toasts, logs } = await setup(t, { cap: 2, options: { max: "lots" } });
  assert.match(logs[1], /max .* is ignored/);
  await Promise.all(children(2).map((session) => ask(session)));
  assert.equal(toasts.filter((toast) => /is ignored/.test(toast)).length, 1);
});
