import assert from "node:assert/strict";
import { test } from "node:test";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { Keeper } from "../../plugin/src/keeper.js";
import { until } from "../support/servers.js";
import { setup } from "./setup.js";

setFlagsFromString("--expose-gc");
const gc = runInNewContext("gc");

/** Runs nested subagents that finish, or are stopped while they wait. */
async function churn({ gate, project, pool }, from, count) {
  const admit = (session) => gate.admit(project, { session, provider: pool.name, model: "m", agent: "worker" });
  for (let i = from; i < from + count; i++) {
    const parent = `main${i}/a`;
    await admit(parent);
    gate.answered(parent);
    gate.siblings.expect(parent, "call");
    gate.link(parent, "call", `${parent}/b`);
    await admit(`${parent}/b`);
    const stopped = admit(`${parent}/c`).catch(() => {});
    await new Promise(setImmediate);
    for (const session of [`${parent}/c`, `${parent}/b`, parent]) gate.end(session);
    await stopped;
  }
}

test("the heap does not grow with finished subagents", async (t) => {
  const core = await setup(t, { options: { url: "", max: 1 }, times: { patienceMs: 20 } });
  const heapAfter = async (from, count) => {
    await churn(core, from, count);
    await new Promise((resolve) => setTimeout(resolve, 300));
    gc();
    return process.memoryUsage().heapUsed;
  };
  const before = await heapAfter(0, 2000);
  const grown = (await heapAfter(2000, 10_000)) - before;
  assert.ok(grown < 30_000 * 20, `30,000 subagents left ${grown} bytes behind`);
});

test("no ticket that capsvc knew is kept once it has finished", async (t) => {
  const tickets = [];
  const { enqueue } = Keeper.prototype;
  t.after(() => (Keeper.prototype.enqueue = enqueue));
  Keeper.prototype.enqueue = function (...args) {
    const ticket = enqueue.apply(this, args);
    tickets.push(new WeakRef(ticket));
    return ticket;
  };
  await churn(await setup(t), 0, 50);
  assert.equal(tickets.length, 150);
  await until(() => (gc(), tickets.every((ticket) => !ticket.deref())), "every ticket to be collected");
});
