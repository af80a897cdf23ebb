// What the plugin does while capsvc gives no answer.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { hasRedis, startRedis, until } from "../support/servers.js";
import { latch } from "./latch.js";
import { answerWith, down, silent, stickToBrokenReplica } from "./proxy.js";
import { children, setup } from "./setup.js";

const WAYS = { "drops connections": down, "never answers": silent };

describe("in an outage", { concurrency: 4 }, () => {
  for (const code of [401, 403, 429]) {
    test(`a gateway's ${code} page is no refusal`, async (t) => {
      const { proxy, ask, printed } = await setup(t, { times: { outageMs: 500 } });
      proxy.meddle = answerWith(code, "<html>Not now</html>");
      const asked = ask("main/a");
      assert.match(await until(() => printed[0]), new RegExp(`^no answer from .*HTTP ${code}, which is not an answer of capsvc's`));
      proxy.meddle = undefined;
      await asked;
    });
  }

  test('with whenUnreachable "local", a later subagent does not wait afresh, until the service has been back', async (t) => {
    const { proxy, gate, ask } = await setup(t, { options: { whenUnreachable: "local" }, times: { fallBackMs: 1500 } });
    /** Runs a subagent that cannot reach capsvc, and gives how long the outage had to last for it. */
    const waitInOutage = async (session) => {
      const began = performance.now();
      proxy.meddle = down;
      await ask(session);
      return performance.now() - began;
    };
    assert.ok((await waitInOutage("main/a")) >= 1500);
    const { ticket } = await ask("main/b");
    assert.ok(proxy.of("acquire").filter(({ body }) => body.id === ticket.id).length <= 1, "it went on without a second try");

    for (const session of ["main/a", "main/b"]) gate.end(session);
    proxy.meddle = undefined;
    await until(() => new Set(proxy.of("release").filter((call) => call.answer).map(({ body }) => body.id)).size === 2 && !ticket.pool.outage);
    assert.ok((await waitInOutage("main/c")) >= 1500);
  });

  for (const [how, meddle] of Object.entries(WAYS)) {
    test(`when the service ${how}, a request pool goes on with as many requests as it held, and they are adopted`, async (t) => {
      const { pool, proxy, ask, started, printed } = await setup(t, { per: "request", cap: 3 });
      await pool.occupy(t);
      const asked = children(5).map((session) => ask(session));
      await pool.reaches(3, 3);
      proxy.meddle = meddle;
      (await asked[0]).end();
      (await asked[1]).end();
      const [third] = await Promise.all([asked[2], asked[3]]);
      await sleep(1500);
      assert.equal(started.length, 4);
      third.end();
      await asked[4];
      ask("main/1");
      assert.match(printed.join(), /no answer from .*as many requests as had slots/);

      proxy.meddle = undefined;
      await until(() => proxy.of("renew").filter((call) => call.answer?.state === "held" && !call.body.wait_ms).length >= 2);
      await pool.reaches(3, 1);
      assert.equal(started.length, 5);
    });

    test(`when the service ${how}, a main session in a request pool goes on, and a subagent with no slot waits`, async (t) => {
      const { pool, proxy, ask, started } = await setup(t, { per: "request" });
      await pool.occupy(t);
      const waiting = ask("main");
      await until(() => proxy.parked().length);
      proxy.meddle = meddle;
      ask("main/a");
      (await waiting).end();
      (await ask("main")).end();
      await ask("other");
      assert.deepEqual(started, ["main", "main", "other"]);
    });
  }

  test("calls that fail only now and then let no main session past a full pool", async (t) => {
    const { pool, proxy, ask, started } = await setup(t, { per: "request", times: { awayMs: 3000 } });
    await pool.occupy(t);
    proxy.meddle = (call, response) => proxy.calls.length % 2 && down(call, response);
    ask("main");
    await until(() => proxy.calls.length > 30);
    assert.deepEqual(started, []);
  });

  test("a main session in a subagent pool does not wait for a silent service", async (t) => {
    const { proxy, ask } = await setup(t, { times: { pollMs: 50 } });
    (await ask("main")).end();
    proxy.meddle = proxy.meddleInPolls = silent;
    assert.notEqual(await Promise.race([ask("other"), new Promise(setImmediate)]), undefined);
    assert.deepEqual(proxy.calls, []);
  });

  test("a connection that keeps leading to a broken replica is left", async (t) => {
    const { proxy, ask } = await setup(t);
    stickToBrokenReplica(proxy);
    await ask("main/a");
    assert.ok(proxy.calls.length > 1);
  });

  test("a holder whose link drops tries again several times inside a grace of 1 s", async (t) => {
    const { pool, proxy, ask } = await setup(t, { flags: ["--grace", "1s"] });
    let failures = 0;
    proxy.meddle = (call, response) => call.verb === "renew" && ++failures <= 3 && down(call, response);
    await ask("main/a");
    await until(() => failures > 4);
    const [first, , , fourth] = proxy.of("renew");
    assert.ok(fourth.at - first.at < 2000, "three retries took as long as two did at one a second");
    assert.deepEqual((await pool.reaches(1, 0)).recent, []);
  });
});

for (const holders of [40, 400]) {
  test(`all of ${holders} holders are counted again before Redis's recovery pause ends`, { skip: !hasRedis && "no redis-server" }, async (t) => {
    const redis = await startRedis();
    t.after(() => redis.stop());
    const flags = ["--redis", redis.url, "--cap", String(holders), "--recovery", "3s"];
    const { pool, ask } = await setup(t, { cap: 0, flags, direct: true });
    await Promise.all(children(holders).map((session) => ask(session)));
    await redis.flush();
    await until(async () => (await pool.acquire("newcomer")).reason !== "recovering");
    assert.equal((await pool.acquire("newcomer")).state, "waiting");
    assert.equal((await pool.slots()).held, holders);
  });
}

test("a grant that is read after a suspension longer than the lease starts nothing, even if capsvc is then away", async (t) => {
  const { proxy, ask, started } = await setup(t);
  const awake = latch();
  proxy.beforeAnswer = () => awake;
  const asked = ask("main/a");
  await until(() => proxy.calls[0]?.answer);
  const now = Date.now;
  t.mock.method(Date, "now", () => now() + 3_600_000);
  proxy.meddle = down;
  awake.open();
  await until(() => proxy.calls.length > 2);
  assert.deepEqual([started, proxy.of("renew")], [[], []]);
  proxy.meddle = undefined;
  await asked;
});
