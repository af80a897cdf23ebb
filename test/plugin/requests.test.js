// The rules of a request pool, and of priority.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../support/servers.js";
import { latch } from "./latch.js";
import { answerWith, silent } from "./proxy.js";
import { children, setup } from "./setup.js";

const per = "request";

/** The first acquire of each ticket. */
const tickets = (proxy) => proxy.of("acquire").filter((call, i, all) => all.findIndex(({ body }) => body.id === call.body.id) === i);

test("a request costs one call before it, and its release is not waited for", async (t) => {
  const { proxy, ask } = await setup(t, { per, cap: 3 });
  proxy.meddle = (call) => call.verb !== "acquire" && silent();
  for (let i = 0; i < 3; i++) (await ask("main/a")).end();
  assert.equal(proxy.of("acquire").length, 3);
  await until(() => proxy.of("release").length === 3);
});

test("main sessions, titles and compaction all take a slot, for one request", async (t) => {
  const { pool, ask } = await setup(t, { per });
  for (const side of [undefined, "title", "compaction"]) {
    const request = await ask("main", { side });
    await pool.reaches(1, 0);
    request.end();
    await pool.reaches(0, 0);
  }
});

test("a subagent that has begun goes ahead of those that have not, also in a long queue", async (t) => {
  const { pool, ask, started } = await setup(t, { per });
  const asked = children(60).map((session) => ask(session));
  await pool.reaches(1, 59);
  (await asked[0]).end();
  const second = await asked[1];
  const again = ask("main/1");
  await pool.reaches(1, 59);
  second.end();
  await again;
  assert.deepEqual(started, ["main/1", "main/2", "main/1"]);
});

test("the last few of a fan-out begin before the rest have finished, but only the last few", async (t) => {
  for (const [size, next] of [[7, "main/6"], [8, "main/1"]]) {
    const { pool, ask, started } = await setup(t, { per });
    const asked = children(size).map((session) => ask(session));
    await pool.reaches(1, size - 1);
    for (const request of asked.slice(0, 4)) (await request).end();
    const fifth = await asked[4];
    ask("main/1");
    await pool.reaches(1, size - 4);
    fifth.end();
    assert.equal(await until(() => started[5]), next);
  }
});

test("nested subagents go in order, ahead of their parent's later siblings", async (t) => {
  const { pool, ask, started } = await setup(t, { per });
  (await ask("main/a")).end();
  const free = await pool.occupy(t);
  const briefly = (session) => ask(session).then((request) => request.end());
  void briefly("main/b");
  await pool.reaches(1, 1);
  const [x, y] = [ask("main/a/x"), ask("main/a/y"), briefly("main/a/z")];
  await pool.reaches(1, 4);
  await free();
  (await x).end();
  const running = await y;
  void briefly("main/a/x");
  await pool.reaches(1, 3);
  running.end();
  await until(() => started.length === 6);
  assert.deepEqual(started, ["main/a", "main/a/x", "main/a/y", "main/a/x", "main/a/z", "main/b"]);
});

test("a main session goes ahead of its own subagents, even of those that are older than its turn", async (t) => {
  const { pool, gate, ask, started } = await setup(t, { per });
  children(3).forEach((session) => gate.sessions.learn(session, { background: true }));
  const [first] = children(3).map((session) => ask(session));
  await pool.reaches(1, 2);
  const [, main] = [ask("other"), ask("main")];
  await pool.reaches(1, 4);
  (await first).end();
  await main;
  assert.deepEqual(started, ["main/1", "main"]);
});

test("max holds back subagents, and not their main session", async (t) => {
  const { pool, ask, started } = await setup(t, { per, cap: 3, options: { max: 1 } });
  children(2).forEach((session) => ask(session));
  await pool.reaches(1, 1);
  await ask("other");
  assert.deepEqual(started, ["main/1", "other"]);
});

test("only the first request after a prompt is high, with its retries, and a title is low", async (t) => {
  const { proxy, gate, ask } = await setup(t, { per });
  for (const session of ["main", "main/a"]) gate.sessions.learn(session, { prompted: true });
  (await ask("main", { side: "title" })).end();
  (await ask("main")).end({});
  for (const session of ["main", "main", "main/a"]) (await ask(session)).end();
  assert.deepEqual(tickets(proxy).map((call) => call.body.priority), ["low", "high", "high", undefined, undefined]);
});

test("with priority low, every request is low", async (t) => {
  const { proxy, gate, ask } = await setup(t, { per, options: { priority: "low" } });
  gate.sessions.learn("main", { prompted: true });
  for (const session of ["main", "main/a"]) (await ask(session)).end();
  assert.deepEqual(tickets(proxy).map((call) => call.body.priority), ["low", "low"]);
});

test("a session's client sets the priority and the lender of its subagents too", async (t) => {
  const environment = async (session) => (session === "job" ? { CAPSVC_PRIORITY: "low", CAPSVC_WITHIN: `${pool.name}=outer` } : {});
  const { pool, proxy, ask } = await setup(t, { per, host: { environment } });
  for (const session of ["job/a/b", "main"]) (await ask(session)).end();
  assert.deepEqual(tickets(proxy).map(({ body }) => [body.priority, body.within]), [["low", "outer"], [undefined, undefined]]);
});

for (const [job, provider] of [["other-name", "team"], ["team", "other-name"]]) {
  const inJob = async (t, setting) => {
    const environment = async () => ({ CAPSVC_WITHIN: `${job}=outer` });
    const core = await setup(t, { flags: ["--cap", "1", "--alias", "other-name=team"], host: { environment }, options: { count: "all" }, ...setting });
    await fetch(`${core.capsvc.url}/v1/acquire`, { method: "POST", body: JSON.stringify({ pool: job, id: "outer", user: "ci" }) });
    return core;
  };

  test(`a job in the pool "${job}" lends its only slot to the provider "${provider}", which is the same pool`, async (t) => {
    const { proxy, ask } = await inJob(t);
    await ask("main", { provider });
    assert.deepEqual(tickets(proxy).map(({ body }) => [body.pool, body.within]), [["team", "outer"]]);
  });

  test(`the provider "${provider}" borrows in "${job}" too when the alias is learnt only while it waits`, async (t) => {
    const { proxy, ask } = await inJob(t, { times: { pollMs: 100 }, meddleInPolls: answerWith(200, { auth: "none" }) });
    const asked = ask("main", { provider });
    await until(() => proxy.of("acquire")[0]?.answer?.state === "waiting");
    proxy.meddleInPolls = undefined;
    await asked;
  });
}

test("a subagent keeps its slot when it changes to a provider that is an alias of its pool", async (t) => {
  const { gate, proxy, ask } = await setup(t, { flags: ["--cap", "1", "--alias", "other-name=team"] });
  await ask("main");
  for (const provider of ["team", "other-name", "team"]) (await ask("main/a", { provider })).end();
  assert.equal(tickets(proxy).length, 1);
  await ask("main/a/x", { provider: "other-name" });
  assert.ok(!gate.holds("main/a"));
});

test("a switch to request frees idle holders, and the switch back lets a waiting main session go", async (t) => {
  const { pool, ask } = await setup(t, { times: { pollMs: 100 } });
  (await ask("main/a")).end();
  const waiter = ask("main/b");
  await pool.reaches(1, 1);
  await pool.set({ per });
  const running = await waiter;
  const main = ask("other");
  await pool.reaches(1, 1);
  await pool.set({ per: "subagent" });
  assert.equal((await main).ticket, undefined);
  running.end();
  await ask("main/b");
  assert.equal((await pool.reaches(1, 0)).recent.length, 2);
});

test("the kind of a pool is also learnt from an answer", async (t) => {
  const { pool, ask } = await setup(t, { times: { pollMs: 3_600_000 } });
  await ask("main");
  await pool.set({ per });
  (await ask("main/a")).end();
  await pool.reaches(0, 0);
  assert.ok((await ask("other")).ticket);
});

test("an eviction that crosses the release still stops the subagent", async (t) => {
  const { pool, proxy, ask, stopped } = await setup(t, { per });
  const evicted = latch();
  proxy.meddle = (call) => call.verb !== "acquire" && evicted;
  (await ask("main/a")).end();
  await pool.evict((await pool.slots()).holders[0].id);
  evicted.open();
  await until(() => stopped.includes("main/a"));
  await assert.rejects(ask("main/a"), /evicted/);
});

test("a wait that recurs between requests gives one notice", async (t) => {
  const { pool, ask, printed } = await setup(t, { per, times: { momentMs: 0, remindMs: 1000 } });
  for (let round = 0; round < 4; round++) {
    const free = await pool.occupy(t, `other${round}`);
    const asked = ask("main/a");
    await sleep(400);
    await free();
    (await asked).end();
    await sleep(300);
  }
  assert.equal(printed.length, 1);
});
