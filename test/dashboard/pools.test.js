import assert from "node:assert/strict";
import { browserTest, button, field, open, reads, serve } from "./support.js";

browserTest("a pool that nobody configured is marked, and goes last once it is idle", async (t) => {
  const service = await serve(t, ["--pool", "zai=2"]);
  await service.acquire({ pool: "hostd", id: "a" });
  const page = await open(t, service.url);
  await reads(page.locator(".pool :is(h2, .unconfigured):visible"), ["hostd", "not configured", "zai"]);

  await service.release("a", { pool: "hostd" });

  await reads(page.locator(".pool h2"), ["zai", "hostd"]);
});

browserTest("where no pool is configured, none is marked", async (t) => {
  const service = await serve(t);
  await service.acquire({ id: "a" });
  await reads((await open(t, service.url)).locator(".pool :is(h2, .unconfigured):visible"), ["zai"]);
});

browserTest("a pool shows its aliases, and is found by them", async (t) => {
  const service = await serve(t, ["--pool", "other=1,zai=2", "--alias", "glm-coding=zai"]);
  await service.acquire({ pool: "glm-coding", id: "a" });
  const page = await open(t, service.url);

  await field(page, "Find").fill("coding");

  await reads(page.locator(".pool :is(h2, .aliases):visible"), ["zai", "also glm-coding"]);
  await reads(page.locator(".found .label"), ["a"]);
});

browserTest("an admin removes a pool once it is empty, unless a flag names it", async (t) => {
  const service = await serve(t, ["--pool", "other=1"]);
  await service.patch({ cap: 2 });
  await service.acquire({ id: "a" });
  const page = await open(t, service.url);
  await button(page, "Settings").click();
  assert.ok(await button(page, "Remove pool").isDisabled());

  await service.release("a");
  await button(page, "Remove pool").click();
  await button(page, "Remove").click();

  await reads(page.locator(".outcome"), ["Removed the pool zai."]);
  await reads(page.locator(".pool h2"), ["other"]);
  assert.equal(await service.pool(), undefined);

  for (const name of ["Settings", "Remove pool", "Remove"]) await button(page, name).click();
  await page.locator("dialog[open] .refusal").getByText("flags name").waitFor();
});
