// How model requests are followed through fetch, and how the provider's refusals are reported.
import assert from "node:assert/strict";
import { test } from "node:test";
import { markHeaders, watchFetch } from "../../plugin/src/traffic.js";
import { until } from "../support/servers.js";
import { serve } from "./proxy.js";
import { setup } from "./setup.js";

/** Adds a provider that answers with each of `statuses`, and after them with a stream that the test ends. */
async function setupProvider(t, { statuses = [], ...setting } = {}) {
  const core = await setup(t, setting);
  const real = fetch;
  t.after(() => (globalThis.fetch = real));
  watchFetch(core.gate);
  const received = [];
  const url = await serve(t, (incoming, response) => {
    const status = statuses[received.length];
    received.push({ headers: incoming.headers, response });
    if (status) response.writeHead(status, { "retry-after": "0.05", "x-account": "private" }).end("private");
    else response.write("first");
  });
  /** Passes the gate, and gives a function that fetches the request. */
  const prepare = async (session, description) => {
    const headers = { "x-opencode-session-id": session };
    markHeaders(await core.ask(session, description), headers);
    return (init) => fetch(`${url}/`, { method: "POST", headers, ...init });
  };
  return { ...core, url, received, prepare };
}

test("a slot is held until the answer has arrived, whether or not it is read, and the response is unchanged", async (t) => {
  const { pool, url, received, prepare } = await setupProvider(t, { per: "request" });
  const response = await (await prepare("main/a"))();
  await pool.reaches(1, 0);
  received[0].response.end(" last");
  await pool.reaches(0, 0);
  assert.deepEqual([response.status, response.url, await response.text()], [200, `${url}/`, "first last"]);
});

test("cancelling the body closes the provider's stream and frees the slot", async (t) => {
  const { pool, received, prepare } = await setupProvider(t, { per: "request" });
  await (await (await prepare("main/a"))()).body.cancel();
  await until(() => received[0].response.destroyed, "the stream to close", 5000);
  await pool.reaches(0, 0);
});

test("a stream that breaks fails its reader and frees the slot", async (t) => {
  const { pool, received, prepare } = await setupProvider(t, { per: "request" });
  const response = await (await prepare("main/a"))();
  received[0].response.destroy();
  await assert.rejects(response.text());
  await pool.reaches(0, 0);
});

test("an eviction closes the stream, even of a title, which opencode cannot stop", async (t) => {
  const { pool, received, prepare } = await setupProvider(t, { per: "request" });
  const send = await prepare("main", { side: "title" });
  const response = await send();
  assert.equal(received[0].headers["x-capsvc-side"], undefined);
  await pool.evict((await pool.slots()).holders[0].id);
  await assert.rejects(response.text(), /evicted/);
  await until(() => received[0].response.destroyed);
  await assert.rejects(send(), /evicted/);
});

test("two fetches of one request go one after the other", async (t) => {
  const { pool, received, prepare } = await setupProvider(t, { per: "request", cap: 2 });
  const send = await prepare("main/a");
  const [first, second] = [send(), send()];
  await first;
  await pool.reaches(1, 0);
  assert.equal(received.length, 1);
  received[0].response.end();
  await second;
  await pool.reaches(1, 0);
});

test("a session that is reported idle keeps its slot while its answer still streams", async (t) => {
  const { pool, gate, received, prepare } = await setupProvider(t);
  await (await prepare("main/a"))();
  gate.end("main/a");
  assert.ok(gate.holds("main/a"));
  received[0].response.end();
  await pool.reaches(0, 0);
});

for (const per of ["subagent", "request"]) {
  for (const [what, session, side] of [["a subagent's request", "main/a"], ["a title", "main", "title"]]) {
    test(`in a ${per} pool, ${what} is reported when refused, and a retry that no hook sees queues again with its place`, async (t) => {
      const { pool, proxy, received, prepare } = await setupProvider(t, { per, statuses: [429], options: { count: "all" } });
      const send = await prepare(session, { side });
      assert.equal((await send()).status, 429);
      const free = await pool.occupy(t);
      const [{ body: first, answer }] = proxy.of("acquire");
      assert.deepEqual(proxy.of("release")[0].body, { pool: pool.name, id: first.id, model: "m", throttled: true, retry_after_ms: 50 });

      const retry = send();
      await pool.reaches(1, 1);
      assert.deepEqual([received.length, proxy.of("acquire")[1].body.place], [1, answer.place]);
      await free();
      assert.equal((await retry).status, 200);
      const { holders } = await pool.reaches(1, 0);
      assert.deepEqual(received.map(({ headers }) => headers["x-capsvc-within"]), [first, holders[0]].map(({ id }) => `${pool.name}=${id}`));
    });
  }
}

test("a retry that is aborted while it waits leaves the queue", async (t) => {
  const { pool, prepare } = await setupProvider(t, { per: "request", statuses: [500] });
  const send = await prepare("main/a");
  await send();
  await pool.occupy(t);
  const control = new AbortController();
  const retry = send({ signal: control.signal });
  await pool.reaches(1, 1);
  control.abort();
  await assert.rejects(retry);
  await pool.reaches(1, 0);
});

test("a main session that holds no slot reports a refusal too, unless its provider is not capped", async (t) => {
  const { pool, proxy, prepare } = await setupProvider(t, { statuses: [529, 529], options: { pools: { ollama: false } } });
  await (await prepare("main", { provider: "ollama" }))();
  await (await prepare("main"))();
  await until(() => proxy.calls[0]?.answer);
  assert.deepEqual(proxy.calls.map(({ verb, body }) => [verb, body.pool, body.throttled]), [["release", pool.name, true]]);
});

test("with no url, a subagent keeps its slot while it backs off", async (t) => {
  const { gate, prepare } = await setupProvider(t, { statuses: [429], options: { url: "" } });
  await (await prepare("main/a"))();
  assert.ok(gate.holds("main/a"));
});
