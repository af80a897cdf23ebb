import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { hasRedis, startRedis, until } from "../support/servers.js";
import { browserTest, open, reads, serve, tokensFile } from "./support.js";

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
  const page = await open(t, service.url, { prepare: (page) => page.clock.install() });

  process.kill(service.pid, "SIGSTOP");
  await page.clock.runFor(26_000);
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
  const page = await open(t, service.url, { httpCredentials: { username: "", password: token } });

  await writeFile(path, "another-token-0123456789abcdef dev-2\n");

  await until(async () => (await page.title()) === "Token refused · capsvc");
  assert.match(await page.getByRole("alert").textContent(), /Reload/);
});
