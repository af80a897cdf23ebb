// The rules of the plugin, in races and cases that opencode cannot be made to produce.
import assert from "node:assert/strict";
import { test } from "node:test";
import { until } from "../support/servers.js";
import { latch } from "./latch.js";
import { createPool } from "./pool.js";
import { children, setup } from "./setup.js";

test("a holder's later requests need no call to capsvc", async (t) => {
  const { proxy, gate, ask } = await setup(t);
  await ask("main/a");
  proxy.meddle = () => latch();
  for (let i = 0; i < 20; i++) {
    gate.answered("main/a");
    await ask("main/a");
  }
  assert.equal(proxy.calls.filter((call) => call.verb === "acquire").length, 1);
});

test("only pool, model, user and a label leave the machine, cut to the service's limits", async (t) => {
  const { pool, proxy, ask } = await setup(t, { options: { user: `dev1\t${"é".repeat(200)}`, max: 3 } });
  await ask("main/a", { agent: `wor\nker${"🙂".repeat(100)}`, model: "m".repeat(300) });
  const { id, ...sent } = proxy.calls[0].body;
  const label = `shop: wor ker${"🙂".repeat(60)}`;
  assert.deepEqual(sent, { pool: pool.name, user: `dev1 ${"é".repeat(61)}`, model: "m".repeat(256), label, user_cap: 3, wait_ms: 0 });
  assert.match(id, /^[0-9a-f-]{36}$/);
});

test("a provider mapped to false is not capped", async (t) => {
  const { proxy, ask } = await setup(t, { options: { pools: { ollama: false } } });
  await Promise.all(children(5).map((session) => ask(session, { provider: "ollama" })));
  assert.deepEqual(proxy.calls, []);
});

test("siblings that reach the gate shuffled start in the order of their calls", async (t) => {
  const { gate, ask, drain, started } = await setup(t);
  for (const n of [1, 2, 3, 4]) gate.siblings.expect("main", `call${n}`);
  for (const n of [3, 4, 2, 1]) {
    // The link between a call and its child can come before the child's request, or after.
    if (n % 2) gate.link("main", `call${n}`, `main/${n}`);
    ask(`main/${n}`);
    await new Promise(setImmediate);
    gate.link("main", `call${n}`, `main/${n}`);
  }
  await drain(0, 4);
  assert.deepEqual(started, children(4));
});

test("a sibling that never comes holds the rest up only for a while", async (t) => {
  const { gate, ask, started } = await setup(t, { times: { patienceMs: 100 } });
  gate.siblings.expect("main", "never");
  await ask("main/a");
  assert.deepEqual(started, ["main/a"]);
});

test("a stop during the parent lookup starts nothing and queues nothing", async (t) => {
  const found = latch();
  const { proxy, gate, ask } = await setup(t, { host: { lookUp: (id) => found.then(() => ({ id, parentID: "main" })) } });
  const asked = ask("main/a");
  gate.end("main/a", { stopped: true });
  found.open();
  await assert.rejects(asked, /stopped while waiting/);
  assert.deepEqual(proxy.calls, []);
});

test("a stop at any moment around an in-process grant frees the slot", async (t) => {
  const { gate, ask } = await setup(t, { options: { url: "", max: 1 } });
  const outcomes = new Set();
  for (let ticks = 0; ticks < 40; ticks++) {
    const outcome = ask(`main/${ticks}`).then(() => "started", () => "stopped");
    for (let i = 0; i < ticks; i++) await null;
    gate.end(`main/${ticks}`);
    outcomes.add(await outcome);
  }
  assert.deepEqual([...outcomes], ["stopped", "started"]);
});

test("a stop just as capsvc's grant arrives hands the slot back", async (t) => {
  const { pool, proxy, gate, ask } = await setup(t);
  proxy.beforeAnswer = (call) => call.verb === "acquire" && gate.end("main/a", { stopped: true });
  await assert.rejects(ask("main/a"), /stopped while waiting/);
  assert.equal((await pool.reaches(0, 0)).recent[0].reason, "released");
});

for (const verb of ["acquire", "renew"]) {
  test(`a release that lands before a late ${verb} leaves no ticket`, async (t) => {
    const { pool, proxy, gate, ask } = await setup(t);
    const overtaken = latch();
    proxy.meddle = (call) => call.verb === verb && overtaken;
    ask("main/a");
    const late = await until(() => proxy.calls.find((call) => call.verb === verb));
    gate.end("main/a");
    await until(() => proxy.calls.find((call) => call.verb === "release")?.answer);
    overtaken.open();
    assert.match((await until(() => late.answer)).state, /released|ended/);
    assert.equal((await pool.slots()).held, 0);
  });
}

test("a slot freed by Esc does not start a sibling whose own stop is a moment behind", async (t) => {
  const { gate, ask, started } = await setup(t, { options: { url: "", max: 1 } });
  await ask("main/a");
  const waiter = ask("main/b");
  gate.end("main/a", { stopped: true });
  await new Promise(setImmediate);
  gate.end("main/b", { stopped: true });
  await assert.rejects(waiter);
  await ask("main/c");
  assert.deepEqual(started, ["main/a", "main/c"]);
});

test("an end that happened before the latest request does not take its slot", async (t) => {
  const { gate, ask } = await setup(t);
  const at = Date.now() - 1;
  await ask("main/a");
  gate.end("main/a", { at });
  assert.ok(gate.holds("main/a"));
});

test("nested work keeps its place ahead of a later waiter, and is queued before its holder lets go", async (t) => {
  const { pool, proxy, gate, ask } = await setup(t);
  await ask("main/a");
  await pool.acquire("later");
  gate.answered("main/a");
  await ask("main/a/x");
  const [parent, child] = proxy.calls.filter((call) => call.verb === "acquire");
  assert.equal(child.body.place, parent.answer.place);
  await pool.acquire("last");
  gate.end("main/a/x");
  await until(async () => (await pool.slots()).holders[0]?.id === "later");
  const resumed = ask("main/a");
  await pool.reaches(1, 2);
  await pool.release("later");
  await resumed;
  assert.equal((await pool.slots()).queue[0].id, "last");
});

test("a holder gives way to a descendant below a subagent that is not capped", async (t) => {
  const { gate, ask, started } = await setup(t, { options: { pools: { ollama: false }, idleSeconds: 3600 } });
  await ask("main/a");
  gate.answered("main/a");
  await ask("main/a/b", { provider: "ollama" });
  await ask("main/a/b/c");
  assert.equal(started.length, 3);
  assert.ok(!gate.holds("main/a"));
});

test("a holder does not give way in the middle of a request, however long, but does when idle after it", async (t) => {
  const { pool, gate, ask, printed } = await setup(t, { options: { idleSeconds: 0.05 }, times: { momentMs: 500 } });
  await ask("main/a");
  const waiter = ask("main/b");
  await until(() => printed.length);
  assert.deepEqual((await pool.reaches(1, 1)).recent, []);
  gate.answered("main/a");
  await waiter;
});

test("a holder that changes provider moves to the other pool", async (t) => {
  const { capsvc, pool, ask } = await setup(t);
  const other = await createPool(capsvc.url, 1);
  await other.occupy(t);
  await ask("main/a");
  ask("main/a", { provider: other.name });
  await other.reaches(1, 1);
  await pool.reaches(0, 0);
});

for (const [how, lookUp] of Object.entries({
  fails: () => Promise.reject(new Error("no")),
  "gives a proxy's page": async () => "<html>",
  hangs: () => latch(),
})) {
  test(`when the lookup ${how}, the session counts as a subagent, and idleness undoes the deadlock`, async (t) => {
    const { gate, ask } = await setup(t, { host: { lookUp }, options: { idleSeconds: 0.1 }, times: { patienceMs: 50 } });
    await ask("main");
    assert.ok(gate.holds("main"));
    gate.answered("main");
    await ask("main/a");
    assert.ok(!gate.holds("main"));
  });
}

test("an evicted holder that cannot be stopped makes no more requests", async (t) => {
  const { pool, gate, ask, stopped } = await setup(t);
  await ask("main/a");
  await pool.evict((await pool.slots()).holders[0].id);
  await until(() => stopped.includes("main/a"));
  await assert.rejects(ask("main/a"), /evicted/);
  gate.end("main/a");
  await ask("main/a");
});

test("a title request that is never answered gives its slot back", async (t) => {
  const { ask, started } = await setup(t, { options: { count: "all" }, times: { unseenTitleMs: 100 } });
  await ask("main", { side: "title" });
  await ask("main");
  assert.equal(started.length, 2);
});

test("a new instance takes over the old one's tickets, and with none they are released", async (t) => {
  const { pool, gate, host, project, ask } = await setup(t);
  await ask("main/a");
  const waiter = ask("main/b");
  await gate.close(project, 1);
  gate.open(host);
  await new Promise((resolve) => setTimeout(resolve, 2));
  await pool.reaches(1, 1);
  await gate.close(project, 1);
  await assert.rejects(waiter, /stopped/);
  await pool.reaches(0, 0);
});
