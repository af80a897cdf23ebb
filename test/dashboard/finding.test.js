import assert from "node:assert/strict";
import { as, browserTest, button, field, open, reads, serve, tokensFile } from "./support.js";

/** Gives a pool one holder and 40 waiters, of which `takeMine` takes the 33rd. Ten other pools keep its card closed. */
async function fillQueue(service, takeMine) {
  for (let i = 0; i < 10; i++) await service.acquire({ pool: `pool-${i}`, id: "a" });
  for (let i = 0; i <= 40; i++) await (i === 33 ? takeMine() : service.acquire({ id: `ticket-${i}`, user: `user-${i}` }));
}

const heading = async (page) => (await page.locator(".yours .next").textContent()).replace(/ for [^·]*·/, ":");

browserTest("the 33rd of 40 waiting sees their ticket, place and reason, live, with no click", async (t) => {
  const [mine, shared] = ["mine-0123456789abcdef", "shared-0123456789abcdef"];
  const service = await serve(t, ["--cap", "1", "--token", shared, "--tokens-file", await tokensFile(t, `${mine} dev-1\n`)], { token: shared });
  await fillQueue(service, () => service.acquire({ id: "mine", label: "shop: explore", model: "glm-5" }, mine));
  const page = await open(t, service.url, as(mine));
  assert.equal(await heading(page), "33rd of 40 in zai: the pool is full (1 of 1 held)");
  assert.ok(await field(page, "You are").isHidden());

  await page.getByRole("heading", { name: "Your tickets" }).click();
  await service.release("ticket-0");
  await service.patch({ paused: true });
  await service.acquire({ pool: "other", id: "second" }, mine);

  const holder = ["holding", "other", "second", ""];
  await reads(page.locator(".yours :is(.standing, .in-pool, .label, .why)"), [...holder, "32nd of 39", "zai", "shop: explore", "the pool is paused"]);
  await reads(page.locator(".yours .counts"), ["1 holding · 1 waiting"]);
});

browserTest("with no tokens file, a typed name marks one's tickets, and is remembered", async (t) => {
  const service = await serve(t, ["--cap", "1"]);
  await fillQueue(service, () => service.acquire({ id: "mine", user: "dev-1@desk" }));
  await service.acquire({ pool: "other", id: "not-mine", user: "dev-10@desk" });
  const page = await open(t, service.url);
  assert.ok(await page.locator(".yours").isHidden());

  await page.getByLabel("You are").fill(" Dev-1 ");
  await page.reload();

  await reads(page.locator(".yours .counts"), ["0 holding · 1 waiting"]);
  assert.equal(await heading(page), "33rd of 40 in zai: the pool is full (1 of 1 held)");
  await page.getByRole("heading", { name: "zai" }).click();
  await reads(page.locator(".queue .mine .position"), ["33"]);
});

browserTest("a search finds tickets in every pool, narrows the pools, and can be passed on as a link", async (t) => {
  const service = await serve(t, ["--cap", "1"]);
  await fillQueue(service, () => service.acquire({ id: "b", label: "Nightly build" }));
  await service.acquire({ pool: "nightly", id: "c" });
  const page = await open(t, service.url);

  await field(page, "Find").fill("nightly");
  await page.waitForURL(/find=nightly/);

  for (const tab of [page, await open(t, page.url())]) {
    await reads(tab.locator(".found :is(.standing, .in-pool)"), ["holding", "nightly", "33rd of 40", "zai"]);
    await reads(tab.locator(".pool h2:visible"), ["nightly"]);
  }
  await field(page, "Find").press("Escape");
  await page.locator(".found").waitFor({ state: "hidden" });
  assert.equal(await page.locator(".pool:visible").count(), 12);
});

browserTest("a hundred pools are a list, and an opened one shows its queue a page at a time", async (t) => {
  const service = await serve(t, ["--cap", "1"]);
  for (let i = 0; i < 99; i++) await service.acquire({ pool: `pool-${i}`, id: "a" });
  for (let i = 0; i <= 160; i++) await service.acquire({ id: `ticket-${i}` });
  const page = await open(t, service.url);
  assert.equal(await page.locator(".pool").count(), 100);
  assert.equal(await page.locator(".ticket").count(), 0);

  await page.getByRole("heading", { name: "zai" }).click();
  await button(page, "Show 100 of 110 more").click();
  await button(page, "Show 10 more").click();

  await reads(page.locator(".queue li:last-child :is(.position, .label)"), ["160", "ticket-160"]);
});
