// What happens in real opencode when things go wrong.
import assert from "node:assert/strict";
import { test } from "node:test";
import { latch } from "../plugin/latch.js";
import { answerWith, cutAfter, forwardTo, serve, startProxy, stickToBrokenReplica } from "../plugin/proxy.js";
import { until } from "../support/servers.js";
import { fanOut, jobs, onEachLine, shell } from "./suite.js";

onEachLine("failures", (setup) => {
  test("with the service down at start, subagents wait, the user is told, and they run once it is up", async (t) => {
    const { model, capsvc, startService, project, request } = await setup(t, { flags: [] });
    await capsvc.stop();
    const app = await project();
    await app.start("main", fanOut(jobs("a", 3)));
    await app.noticeLike(/no answer from http:\/\/127.0.0.1.*New subagents wait/);
    assert.deepEqual(model.started(), []);
    await startService(["--cap", "1"], capsvc.port);
    await request("main", 2);
    assert.deepEqual(model.started(), jobs("a", 3));
    assert.equal(model.peak(), 1);
  });

  test("a service that restarts with nothing stored adopts the holder, and the order survives", async (t) => {
    const { model, pool, capsvc, startService, project, request } = await setup(t, { cap: 1, flags: [] });
    const [killed, go] = [latch(), latch()];
    model.script("a1", { after: killed, ...shell() }, { after: go });
    await (await project()).start("main", fanOut(jobs("a", 4)));
    await pool.reaches(1, 3);
    await capsvc.stop();
    killed.open();
    await request("a1", 2); // It carries on with no service at all.
    await startService(["--cap", "1", "--recovery", "3s"], capsvc.port);
    await pool.reaches(1, 3);
    go.open();
    await request("main", 2);
    assert.deepEqual(model.started(), jobs("a", 4));
    assert.equal(model.peak(), 1);
  });

  test("a proxy that cuts polls every 3 s costs no ticket its slot or its place", async (t) => {
    const { model, pool, capsvc, project, hold, request } = await setup(t, { cap: 1 });
    const proxy = await startProxy(t, capsvc.url);
    proxy.meddle = cutAfter(3000);
    const go = latch();
    hold(["a1"], go);
    const app = await project({ url: proxy.url });
    await app.start("main", fanOut(jobs("a", 3)));
    await until(() => proxy.calls.filter((call) => call.cut).length >= 9);
    assert.deepEqual((await pool.reaches(1, 2)).recent, []);
    go.open();
    await request("main", 2);
    assert.deepEqual(model.started(), jobs("a", 3));
    assert.equal(model.peak(), 1);
    assert.doesNotMatch(app.notices().join(), /no answer/);
  });

  test("a proxy's HTML page with status 200 is no grant", async (t) => {
    const { model, capsvc, project, request } = await setup(t, { cap: 1 });
    const proxy = await startProxy(t, capsvc.url);
    proxy.meddle = answerWith(200, "<html>Please sign in</html>");
    const app = await project({ url: proxy.url });
    await app.start("main", fanOut(["a"]));
    await app.noticeLike(/HTTP 200, which is not an answer of capsvc's/);
    assert.deepEqual(model.started(), []);
    proxy.meddle = undefined;
    await request("a");
  });

  for (const full of [false, true]) {
    test(`a holder suspended for three leases keeps its work, with the pool ${full ? "full" : "free"}`, async (t) => {
      const { model, pool, project, request } = await setup(t, { cap: 1, flags: ["--lease", "2s", "--grace", "1s"] });
      const asleep = latch();
      model.script("a", { after: asleep, ...shell() });
      const app = await project();
      await app.start("main", fanOut(["a"]));
      await request("a");
      process.kill(app.pid, "SIGSTOP");
      const wakeAt = Date.now() + 6000;
      let free;
      try {
        asleep.open();
        await pool.reaches(0, 0);
        if (full) free = await pool.occupy(t);
        await until(() => Date.now() > wakeAt);
      } finally {
        process.kill(app.pid, "SIGCONT");
      }
      if (full) {
        assert.equal((await pool.reaches(1, 1)).holders[0].id, "other");
        assert.equal(model.of("a").length, 1);
        await free();
      }
      assert.match((await request("main", 2)).text, /state=\\"completed\\"/);
      assert.equal(model.of("a").length, 2);
      await pool.reaches(0, 0);
    });
  }

  test("a subagent stuck on a permission prompt gives way, and queues again once it is answered", async (t) => {
    const { model, pool, project, hold, request } = await setup(t, { cap: 1 });
    const go = latch();
    model.script("a", shell());
    hold(["b"], go);
    const app = await project({ idleSeconds: 1 }, { permission: { bash: "ask" } });
    await app.start("main", fanOut(["a", "b"]));
    const { session } = await request("a");
    await request("b");
    await app.allow(await until(async () => (await app.permissions(session))[0]));
    await pool.reaches(1, 1);
    go.open();
    await request("main", 2);
    assert.equal(model.of("a").length, 2);
    assert.equal(model.peak(), 1);
  });

  test("eviction stops a holder and fails a waiter, and the user is told why", async (t) => {
    const { model, pool, project, hold, request, running } = await setup(t, { cap: 1 });
    hold(["a"], latch());
    const app = await project();
    await app.start("main", fanOut(["a", "b"]));
    await request("a");
    const { holders, queue } = await pool.reaches(1, 1);
    await pool.evict(queue[0].id);
    await pool.evict(holders[0].id);
    await running(0);
    assert.match((await request("main", 2)).text, /an administrator evicted/);
    await app.noticeLike(/an administrator evicted/);
    assert.deepEqual(model.started(), ["a"]);
  });

  test("a wrong token fails the subagent at once with the fix, and no secret is logged", async (t) => {
    const token = "the-right-token-0123456789";
    const { model, project, request } = await setup(t, { flags: ["--token", token], token });
    const app = await project({ token: "a-wrong-token-0123456789" });
    await app.start("main", fanOut(["a"]));
    assert.match((await request("main", 2)).text, /refused the token. Set the plugin's token/);
    await app.noticeLike(/refused the token/);
    await (await project({ token: ` ${token}\r\n` })).start("right", fanOut(["b"]));
    await request("right", 2);
    assert.deepEqual(model.started(), ["b"]);
    assert.doesNotMatch(app.log(), /token-0123456789|provider-key-for-tests/);
  });

  test("an unusable option fails the subagent with the fix, and leaves the main session alone", async (t) => {
    const { model, project, request } = await setup(t);
    await (await project({ url: "localhost:7420" })).start("main", fanOut(["a"]));
    assert.match((await request("main", 2)).text, /set url \(or CAPSVC_URL\) to an address that starts with http/);
    assert.deepEqual(model.started(), []);
  });

  test("a url with a path prefix and a trailing slash works", async (t) => {
    const { model, capsvc, project, request } = await setup(t, { cap: 1 });
    const proxy = await startProxy(t, capsvc.url, "/team/caps");
    await (await project({ url: `${proxy.url}/` })).start("main", fanOut(jobs("a", 2)));
    await request("main", 2);
    assert.deepEqual(model.started(), jobs("a", 2));
    assert.equal(model.peak(), 1);
  });

  test("with HTTP_PROXY set, a capsvc on loopback is still reached, and no notice is lost", async (t) => {
    const { model, pool, capsvc, project, opencode, request } = await setup(t, { cap: 1 });
    // Like an office's proxy, it reaches the provider and nothing on the user's machine.
    const HTTP_PROXY = await serve(t, (incoming, response) => {
      const handler = incoming.url.startsWith(`${model.url}/`) ? forwardTo(model.url) : answerWith(502, "<html>Bad gateway</html>");
      handler(incoming, response);
    });
    const app = await project({ url: `http://localhost:${capsvc.port}` }, { opencode: await opencode({ HTTP_PROXY }) });
    await app.start("main", fanOut(jobs("a", 3)));
    await request("main", 2);
    assert.deepEqual(model.started(), jobs("a", 3));
    assert.equal(model.peak(), 1);
    assert.equal((await pool.reaches(0, 0)).recent.length, 3);
    await app.noticeLike(/capsvc: active/);
  });

  test("a connection that keeps leading to a replica with no Redis is left", async (t) => {
    const { capsvc, project, request } = await setup(t);
    const proxy = await startProxy(t, capsvc.url);
    const broken = stickToBrokenReplica(proxy);
    await (await project({ url: proxy.url })).start("main", fanOut(["a"]));
    await request("a");
    assert.ok(broken.size);
  });

  test("a fan-out of 300 starts in order, parks at most 32 requests, and stalls nothing else", async (t) => {
    const { model, pool, capsvc, project, hold, request } = await setup(t, { cap: 1 });
    const proxy = await startProxy(t, capsvc.url);
    const go = latch();
    jobs("a", 300).forEach((job) => model.script(job, { ms: 0 }));
    hold(["a1"], go);
    const app = await project({ url: proxy.url });
    await app.start("main", fanOut(jobs("a", 300)));
    await pool.reaches(1, 299, 240_000);
    await until(() => proxy.parked().length === 32);
    await app.start("bystander");
    await request("bystander");
    assert.ok(proxy.parked().length <= 32);
    go.open();
    await request("main", 2, 240_000);
    assert.deepEqual(model.started(), jobs("a", 300));
    assert.equal(model.peak(), 1);
    await pool.reaches(0, 0);
  });
});
