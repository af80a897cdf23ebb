import assert from "node:assert/strict";
import Redis from "ioredis";
import { hasRedis, startRedis, until } from "../support/servers.js";
import { browserTest, open, reads, serve } from "./support.js";

browserTest("tickets show their priority, and the queue says why it waits wherever that changes", async (t) => {
  const service = await serve(t, ["--pool", "zai=2,zai/glm-5=1", "--user-cap", "1"]);
  await service.acquire({ id: "holder", user: "dev-1", model: "glm-5", priority: "low" });
  await service.acquire({ id: "last", user: "dev-1", model: "glm-4", priority: "low" });
  await service.acquire({ id: "second", user: "dev-2", model: "glm-5" });
  await service.acquire({ id: "first", user: "dev-3", model: "glm-5", priority: "high" });
  const page = await open(t, service.url);
  const [first, second, last] = (await service.pool()).queue.map(({ why }) => why);

  await reads(page.locator(".priority"), ["low", "high", "", "low"]);
  await reads(page.locator(".why"), [first, "", last]);
  assert.ok(first && last && first !== last);
  assert.equal(await page.locator(".queue .badge").nth(1).getAttribute("title"), second);
});

browserTest("a model shows its learned limit, and a cool-down until that ends", async (t) => {
  const service = await serve(t, ["--pool", "zai=8", "--per", "request"]);
  const page = await open(t, service.url);
  for (const id of "abcde") await service.acquire({ id, model: "glm-5" });
  for (const id of "ed") await service.release(id, { model: "glm-5", throttled: true, retry_after_ms: 5000 });

  await page.locator(".cooldown").getByText(/^cooling \ds$/).waitFor();
  await page.locator(".notes").getByText(/cooling down/).waitFor();

  await reads(page.locator(".cooldown"), [""]);
  const { limit, note } = await until(async () => (await service.pool()).models.find((model) => !model.cooldown_ms));
  await reads(page.locator(".notes li"), [`glm-5: ${note}`]);
  await reads(page.locator(".models b, .learned:visible"), [`3 of ${limit}`, "learned"]);
});

browserTest(
  "a pool that cannot be read says why, and the others carry on",
  async (t) => {
    const server = await startRedis();
    const redis = new Redis(server.url);
    t.after(() => (redis.disconnect(), server.stop()));
    const service = await serve(t, ["--redis", server.url]);
    for (const pool of ["other", "zai"]) await service.acquire({ pool, id: "a" });
    const page = await open(t, service.url);
    await reads(page.locator(".tile .label:visible"), ["a", "a"]);

    const [record] = await redis.keys("*zai*record");
    await redis.set(record, '{"format":999}');
    await service.acquire({ pool: "other", id: "b" });

    await reads(page.locator("summary .warning"), ["", "cannot be read"]);
    await reads(page.locator(".problem:visible"), [(await service.pool()).problem]);
    await reads(page.locator(".used:visible, .tile .label:visible"), ["2 of 4 in use", "a", "b"]);
  },
  !hasRedis && "redis-server",
);
