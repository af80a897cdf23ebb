// How the plugin keeps its tickets alive at capsvc, also when the way there is bad.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { until } from "../support/servers.js";
import { latch } from "./latch.js";
import { answerWith, cutAfter, down, silent } from "./proxy.js";
import { children, setup } from "./setup.js";

const SHORT_LEASE = ["--lease", "3s"];
const callsOf = (proxy, id) => proxy.calls.filter((call) => call.body.id === id);

test("holders park first, then the oldest waiters, 32 in all", async (t) => {
  const { pool, proxy, ask } = await setup(t, { cap: 3 });
  children(50).forEach((session) => ask(session));
  const { holders, queue } = await pool.reaches(3, 47);
  const wanted = [...holders, ...queue.slice(0, 29)].map((ticket) => ticket.id).toSorted();
  await until(() => String(proxy.parked().map((call) => call.body.id).toSorted()) === String(wanted));
  assert.equal(new Set(proxy.calls.filter((call) => call.body.wait_ms).map((call) => call.body.id)).size, 32);
});

test("a waiter that gives its parked call up to a new holder keeps its ticket", async (t) => {
  const { pool, proxy, ask } = await setup(t, { flags: ["--grace", "1s"] });
  children(32).forEach((session) => ask(session));
  await until(() => proxy.parked().length === 32);
  const last = (await pool.reaches(1, 31)).queue.at(-1).id;
  await ask("main/elsewhere", { provider: "another" });
  await until(() => proxy.parked().some((call) => call.body.pool === "another"));
  assert.ok(!proxy.parked().some((call) => call.body.id === last));
  await pool.acquire("clock", 2000);
  assert.deepEqual((await pool.reaches(1, 32)).recent, []);
});

test("with more than 32 holders, all keep their leases and a waiter still notices its grant", async (t) => {
  const { pool, proxy, gate, ask, started } = await setup(t, { cap: 40, flags: ["--lease", "15s"] });
  children(45).forEach((session) => ask(session));
  const { holders, queue } = await pool.reaches(40, 5);
  await until(() => [...holders, ...queue].every(({ id }) => callsOf(proxy, id).filter((call) => call.answer).length > 1));
  assert.deepEqual((await pool.reaches(40, 5)).recent, []);
  await until(() => proxy.parked().length === 32);
  gate.end("main/1");
  await until(() => started.includes("main/41"));
});

test("a waiter for a free model is not stuck behind 40 for a full one", async (t) => {
  const { pool, proxy, ask } = await setup(t, { cap: 2 });
  await pool.set({ models: { m: 1 } });
  const free = await pool.occupy(t);
  children(40).forEach((session) => ask(session));
  const other = ask("main/other", { model: "free" });
  await until(() => proxy.parked().some((call) => call.body.model === "free"));
  await free();
  await other;
});

test("polls that are cut at once are sent again a few times a second, inside the grace", async (t) => {
  const { pool, proxy, ask } = await setup(t);
  const cut = cutAfter(30);
  proxy.meddle = (call, response) => call.body.wait_ms && cut(call, response);
  await ask("main/a");
  await until(() => proxy.calls.filter((call) => call.cut).length >= 4);
  const cuts = proxy.calls.filter((call) => call.cut);
  assert.ok(cuts[3].at - cuts[0].at > 600);
  assert.deepEqual((await pool.reaches(1, 0)).recent, []);
});

test("a service that never parks is not called in a loop", async (t) => {
  const { proxy, ask } = await setup(t);
  proxy.meddle = answerWith(202, { state: "waiting", place: 1, lease_ms: 30_000 });
  ask("main/a");
  await until(() => proxy.calls.length >= 7);
  assert.ok(proxy.calls[6].at - proxy.calls[0].at > 1000);
});

test("in an outage only the front of a long queue keeps asking", async (t) => {
  const { proxy, ask } = await setup(t);
  proxy.meddle = down;
  children(100).forEach((session) => ask(session));
  await until(() => proxy.calls.length >= 3);
  assert.equal(new Set(proxy.calls.map((call) => call.body.id)).size, 1);
});

test("a release that fails is tried again", async (t) => {
  const { pool, proxy, gate, ask } = await setup(t, { flags: ["--grace", "20s"] });
  await ask("main/a");
  proxy.meddle = answerWith(503, { error: "redis_unreachable", message: "Redis is away" });
  gate.end("main/a");
  await until(() => proxy.calls.some((call) => call.verb === "release"));
  proxy.meddle = undefined;
  assert.equal((await pool.reaches(0, 0)).recent[0].reason, "released");
});

test('only a 200 with "state":"held" is a grant', async (t) => {
  const { proxy, ask, started } = await setup(t, { cap: 10 });
  const answers = [[200, {}], [200, ""], [200, "null"], [202, { state: "held" }], [500, { state: "held" }], [302, ""], [404, "<html>"]];
  const byPool = new Map(answers.map((answer, i) => [`pool${i}`, answerWith(...answer)]));
  proxy.meddle = (call, response) => byPool.get(call.body.pool)(call, response);
  const asked = [...byPool.keys()].map((provider) => ask(`main/${provider}`, { provider }));
  await until(() => proxy.calls.length >= 2 * answers.length);
  assert.deepEqual(started, []);
  proxy.meddle = undefined;
  await Promise.all(asked);
});

describe("a waiter that gets no place", { concurrency: true }, () => {
  for (const [how, meddle] of Object.entries({ "drops connections": down, "never answers": silent })) {
    test(`when the service ${how}, every waiter fails in the end with the fix, and a holder carries on`, async (t) => {
      const { proxy, gate, ask, printed } = await setup(t, { times: { outageMs: 500, giveUpMs: 6000 } });
      await ask("main/holder");
      proxy.meddle = meddle;
      const failures = children(3).map((session) => assert.rejects(ask(session), /cannot be reached. Start it, correct the plugin's url/));
      await Promise.all(failures);
      assert.match(printed[0], /^no answer from http:/);
      assert.equal(printed.length, 2);
      gate.answered("main/holder");
      await ask("main/holder");
    });
  }

  test('with whenUnreachable "local", subagents go on under the in-process cap, and are adopted later', async (t) => {
    const { pool, proxy, gate, ask, started } = await setup(t, { options: { whenUnreachable: "local" }, times: { fallBackMs: 500 } });
    proxy.meddle = down;
    children(3).forEach((session) => ask(session));
    await until(() => started.length === 2);
    const seen = proxy.calls.length;
    await until(() => proxy.calls.length > seen + 3);
    assert.deepEqual(started, children(2));
    proxy.meddle = undefined;
    await pool.reaches(2, 1);

    // Above the cap of 1, the one that was told so gives way at its next request.
    const over = await until(() => proxy.calls.find((call) => call.answer?.over));
    await until(() => callsOf(proxy, over.body.id).at(-1) !== over);
    for (const session of children(2)) ask(session);
    await pool.reaches(1, 2);
    assert.equal(children(2).filter((session) => gate.holds(session)).length, 1);
  });

  test("a 429 means wait, for longer than an outage may last", async (t) => {
    const { pool, ask, printed } = await setup(t, { flags: ["--max-tickets", "1"], times: { giveUpMs: 1, momentMs: 1500 } });
    const free = await pool.occupy(t);
    const asked = ask("main/a");
    assert.match(await until(() => printed[0]), /^waiting for \w+: .*tickets/);
    await free();
    await asked;
  });
});

test("a refusal fails the subagent at once, in words that opencode does not retry", async (t) => {
  const { proxy, ask, printed, logs } = await setup(t, { options: { token: "hunter2" } });
  proxy.meddle = answerWith(404, { error: "not_found", message: "nothing here\u001b[2J for hunter2 at :5002" });
  await assert.rejects(ask("main/a"), /^Error: capsvc: the service refused the request\D*$/);
  assert.match(printed[0], /nothing here \[2J for … at :5002/);
  assert.doesNotMatch(logs.join(), /hunter2/);
});

test("a holder whose token is revoked fails at its next request", async (t) => {
  const { proxy, ask } = await setup(t, { flags: SHORT_LEASE });
  await ask("main/a");
  proxy.meddle = answerWith(401, { error: "unauthorized", message: "unknown token" });
  const seen = proxy.calls.length;
  await until(() => proxy.calls.length > seen + 1);
  await assert.rejects(ask("main/a"), /refused the token/);
});

test("after the machine has slept, a holder checks its slot before its next request", async (t) => {
  const { pool, proxy, ask, started } = await setup(t, { flags: ["--grace", "100ms"] });
  await ask("main/a");
  await until(() => proxy.parked().length);
  // The connection is silent, the slot has gone to someone else, and the wall clock has moved on.
  const awake = latch();
  proxy.meddle = () => awake;
  const now = Date.now;
  t.mock.method(Date, "now", () => now() + 3_600_000);
  const asked = ask("main/a");
  const free = await pool.occupy(t);
  awake.open();
  await pool.reaches(1, 1);
  assert.equal(started.length, 1);
  await free();
  await asked;
});
