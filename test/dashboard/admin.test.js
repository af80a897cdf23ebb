import assert from "node:assert/strict";
import { until } from "../support/servers.js";
import { browserTest, button, hasFocus, open, reads, serve, tokensFile } from "./support.js";

browserTest("an admin changes the cap and order, pauses, and goes back to the flags", async (t) => {
  const service = await serve(t, ["--pool", "zai=1"]);
  const page = await open(t, service.url);
  const settings = async () => {
    const { cap, order, paused } = await service.pool();
    return `${cap} ${order} ${paused}`;
  };

  await page.getByLabel("Cap", { exact: true }).fill("12");
  await page.keyboard.press("Enter");
  await button(page, "Settings").click();
  await page.getByLabel("Order").selectOption("fair");
  await button(page, "Pause").click();
  await until(async () => (await settings()) === "12 fair true");
  await reads(page.locator("summary .badge, div.tile"), ["paused", "12 free"]);

  await button(page, "Resume").click();
  await button(page.locator(".buttons"), "Back to flag").click();
  await button(page.locator(".panel"), "Back to flag").click();
  await until(async () => (await settings()) === "1 fifo false");
  await until(async () => (await page.getByLabel("Cap", { exact: true }).inputValue()) === "1");
});

browserTest("a pool named with two dots can be paused", async (t) => {
  const service = await serve(t, ["--pool", "..=1"]);
  await button(await open(t, service.url), "Pause").click();
  await until(async () => (await service.pool("..")).paused, "the pause", 10_000);
});

browserTest("updates keep a half-typed cap and its focus, until Escape", async (t) => {
  const service = await serve(t, ["--pool", "zai=1"]);
  const page = await open(t, service.url);
  const cap = page.getByLabel("Cap", { exact: true });
  await cap.fill("4");

  await service.patch({ cap: 2 });
  await service.acquire({ pool: "earlier", id: "a" });
  await reads(page.locator(".used"), ["1 of 4 in use", "0 of 2 in use"]);
  await page.keyboard.type("2");
  assert.equal(await cap.last().inputValue(), "42");

  await page.keyboard.press("Escape");
  assert.equal(await cap.last().inputValue(), "2");
});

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
  await tabTo(button(page, "Evict ticket"));
  await page.keyboard.press("Enter");

  await reads(page.locator(".recent .badge"), ["evicted", "released"]);
  assert.equal((await service.acquire({ id: "c", user: "dev-1" })).reason, "evicted");
  await until(() => hasFocus(page.getByRole("list", { name: "Queue" })));

  await button(page, "Evict dev-1: b").focus();
  await service.release("b");
  await until(() => hasFocus(page.getByRole("region", { name: "Slots" })));
});

browserTest("an eviction can be called off, or take all of one user's tickets", async (t) => {
  const service = await serve(t, ["--pool", "zai=1"]);
  for (const [id, user] of [["a", "ci"], ["b", "ci"], ["c", "dev-1"]]) await service.acquire({ id, user });
  const page = await open(t, service.url);

  await button(page, "Evict dev-1: c").click();
  await button(page, "Cancel").click();
  await button(page, "Evict ci: a").click();
  await button(page, "Evict all of this user’s").click();

  await reads(page.locator(".recent .user"), ["ci", "ci"]);
  await reads(page.locator(".tile .user"), ["dev-1"]);
});

browserTest("a change that fails says so, and keeps what was typed", async (t) => {
  const service = await serve(t, ["--pool", "zai=1"]);
  const page = await open(t, service.url);
  await page.getByLabel("Cap", { exact: true }).fill("7");
  await service.stop();

  await button(page, "Set").click();

  await reads(page.locator(".controls").getByRole("alert"), ["capsvc did not answer."]);
  assert.equal(await page.getByLabel("Cap", { exact: true }).inputValue(), "7");
});

browserTest("a member sees which tickets are theirs, and no controls", async (t) => {
  const [mine, theirs] = ["mine-0123456789abcdef", "theirs-0123456789abcdef"];
  const service = await serve(t, ["--tokens-file", await tokensFile(t, `${mine} dev-1\n${theirs} dev-2 admin\n`)]);
  await service.acquire({ id: "a" }, mine);
  await service.acquire({ id: "b" }, theirs);
  const page = await open(t, service.url, { httpCredentials: { username: "", password: mine } });

  await reads(page.locator(".tile .user"), ["dev-1", "dev-2"]);
  await reads(page.locator(".mine .user"), ["dev-1"]);
  await reads(page.getByRole("button"), ["Connect opencode"]);
});
