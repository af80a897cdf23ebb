import assert from "node:assert/strict";
import { until } from "../support/servers.js";
import { browserTest, button, hasFocus, open, reads, serve } from "./support.js";

browserTest("the keyboard alone evicts a ticket, and keeps its place as the queue moves", async (t) => {
  const service = await serve(t, ["--pool", "zai=1"]);
  for (const id of ["a", "b", "c"]) await service.acquire({ id, user: "dev-1" });
  const page = await open(t, service.url);
  const tabTo = (target) => until(async () => (await hasFocus(target)) || page.keyboard.press("Tab"));

  await tabTo(button(page, "Evict dev-1: c"));
  await service.release("a");
  await reads(page.locator(".queue .label"), ["c"]);
  await page.keyboard.press("Enter");
  assert.ok(await hasFocus(button(page, "Cancel")));
  await tabTo(button(page, "Evict 1 ticket"));
  await page.keyboard.press("Enter");

  await reads(page.locator(".recent .badge"), ["evicted", "released"]);
  assert.equal((await service.acquire({ id: "c", user: "dev-1" })).reason, "evicted");
  await until(() => hasFocus(page.getByRole("group", { name: "Queue" })));

  await button(page, "Evict dev-1: b").focus();
  await service.release("b");
  await until(() => hasFocus(page.getByRole("region", { name: "Slots" })));
});

browserTest("evicting all of a user's tickets says how many will end, and how many did", async (t) => {
  const service = await serve(t, ["--pool", "zai=2"]);
  for (const id of "abcdef") await service.acquire({ id, user: "ci" });
  await service.acquire({ id: "other", user: "dev-1" });
  const page = await open(t, service.url);

  await button(page, "Evict dev-1: other").click();
  await page.getByLabel("All of this user’s in the pool: 1 ticket").waitFor();
  await button(page, "Cancel").click();
  await button(page, "Evict ci: a").click();
  await page.getByLabel("All of this user’s in the pool: 6 tickets").check();
  assert.equal((await service.pool()).waiting, 5);
  await service.release("f");
  await button(page, "Evict 6 tickets").click();

  await reads(page.locator(".outcome"), ["Evicted 5 tickets."]);
  await reads(page.locator(".tile .user, .queue .user"), ["dev-1"]);
});

browserTest("evicting a ticket that has finished says that nothing was evicted", async (t) => {
  const service = await serve(t, ["--pool", "zai=1"]);
  await service.acquire({ id: "a", user: "ci" });
  const page = await open(t, service.url);

  await button(page, "Evict ci: a").click();
  await service.release("a");
  await button(page, "Evict 1 ticket").click();

  await reads(page.locator(".outcome"), ["Nothing was evicted: the ticket had already finished."]);
});

browserTest("any of 64 holders can be found and evicted", async (t) => {
  const service = await serve(t, ["--pool", "zai=64"]);
  for (let i = 1; i <= 64; i++) await service.acquire({ id: `ticket-${i}`, user: `dev-${i}`, label: `job ${i}.` });
  const page = await open(t, service.url);
  const evict = async (scope, name) => {
    await button(scope, name).click();
    await button(page, "Evict 1 ticket").click();
  };

  await button(page, "Show 50 more").click();
  assert.equal(await page.locator(".tile.ticket").count(), 64);
  await evict(page, "Evict dev-64: job 64.");
  await reads(page.locator(".used"), ["63 of 64 in use"]);

  await page.keyboard.press("/");
  await page.keyboard.type(" JOB  47. ");
  await reads(page.locator(".found :is(h2, .standing, .user)"), ["1 ticket found", "holding", "dev-47"]);
  await evict(page.locator(".found"), "Evict dev-47: job 47.");
  await reads(page.locator(".found h2"), ["No ticket found"]);
  assert.deepEqual((await service.pool()).recent.map(({ id, reason }) => `${id} ${reason}`), ["ticket-47 evicted", "ticket-64 evicted"]);
});
