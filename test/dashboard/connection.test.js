import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { plainHost } from "../support/browser.js";
import { hasRedis, startRedis, until } from "../support/servers.js";
import { as, browserTest, button, newWindow, open, reads, serve, tokensFile } from "./support.js";

browserTest("a lost connection is announced, and mended without a reload", async (t) => {
  const first = await serve(t);
  await first.acquire({ id: "before" });
  const page = await open(t, first.url);

  await first.stop();
  await reads(page.getByRole("status"), ["Connection lost"]);
  assert.match(await page.getByRole("alert").textContent(), /out of date/);
  await reads(page.locator(".tile .label"), ["before"]);

  const second = await serve(t, [], { port: first.port });
  await second.acquire({ id: "after" });
  await reads(page.locator(".tile .label"), ["after"]);
  await reads(page.getByRole("status"), ["Live"]);
  await reads(page.getByRole("alert"), []);
});

browserTest("a connection that falls silent counts as lost", async (t) => {
  const service = await serve(t);
  const page = await open(t, service.url);

  process.kill(service.pid, "SIGSTOP");
  await reads(page.getByRole("status"), ["Connection lost"]);

  process.kill(service.pid, "SIGCONT");
  await reads(page.getByRole("status"), ["Live"]);
});

browserTest(
  "an unreachable Redis is announced until it answers again",
  async (t) => {
    const redis = await startRedis();
    t.after(() => redis.stop());
    const service = await serve(t, ["--redis", redis.url]);
    await service.acquire({ id: "a" });
    const page = await open(t, service.url);

    process.kill(redis.pid, "SIGSTOP");
    await reads(page.getByRole("status"), ["Redis unreachable"]);

    process.kill(redis.pid, "SIGCONT");
    await reads(page.getByRole("status"), ["Live"]);
  },
  !hasRedis && "redis-server",
);

browserTest("a revoked token is announced", async (t) => {
  const token = "revoked-0123456789abcdef";
  const path = await tokensFile(t, `${token} dev-1\n`);
  const service = await serve(t, ["--tokens-file", path]);
  const page = await open(t, service.url, as(token));

  await writeFile(path, "another-token-0123456789abcdef dev-2\n");

  await until(async () => (await page.title()) === "Token refused · capsvc");
  assert.match(await page.getByRole("alert").textContent(), /Reload/);
});

for (const host of ["127.0.0.1", plainHost]) {
  browserTest(`eight tabs over plain HTTP to ${host} all load, and all see a pause made in one`, async (t) => {
    const token = "shared-0123456789abcdef";
    const service = await serve(t, ["--pool", "zai=1", "--token", token]);
    const window = await newWindow(t, as(token));
    const tabs = [];
    while (tabs.length < 8) tabs.push(await open(t, `http://${host}:${service.port}`, { window }));
    assert.equal(await tabs[0].evaluate(() => isSecureContext), host !== plainHost);

    await button(tabs[7], "Pause").click();

    for (const tab of tabs) await reads(tab.locator(".badge.warning"), ["paused"]);
  });
}

browserTest("a hidden tab asks nothing of the service, and catches up when it is shown", async (t) => {
  const service = await serve(t, ["--pool", "zai=1"]);
  const page = await open(t, service.url, { prepare: (page) => page.clock.install() });
  // Headless Chromium hides no tab of its own accord.
  const hide = (hidden) =>
    page.evaluate((value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }, hidden);
  await hide(true);
  await service.acquire({ id: "a" });
  let calls = 0;
  page.on("request", () => calls++);

  await page.clock.runFor(60_000);
  assert.ok(calls <= 2, `${calls} calls`); // one poll may have been under way

  await hide(false);
  await reads(page.locator(".tile .label"), ["a"]);
});
