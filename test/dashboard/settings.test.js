import assert from "node:assert/strict";
import { until } from "../support/servers.js";
import { browserTest, button, hasFocus, open, reads, serve, tokensFile } from "./support.js";

const field = (page, title) => page.getByLabel(title, { exact: true });
const form = (page, title) => page.locator("form").filter({ has: field(page, title) });
const choose = (caption) => (input) => input.selectOption({ label: caption });
const type = (text) => (input) => input.fill(text).then(() => input.press("Enter"));

browserTest("each setting is a click away, says when it is stored, and goes back to its own flag", async (t) => {
  const service = await serve(t, ["--pool", "zai=1", "--user-cap", "3", "--rate", "zai=30/m"]);
  const page = await open(t, service.url);
  await service.patch({ cap: 2 });
  assert.ok(await field(page, "Rate").isHidden());
  await button(page, "Settings").click();

  for (const [title, name, enter, stored, flag] of [
    ["A slot per", "per", choose("request"), "request", "subagent"],
    ["Order", "order", choose("fair"), "fair", "fifo"],
    ["User cap", "user_cap", type("5"), 5, 3],
    ["Rate", "rate", type(" 60/m "), "60/m", "30/m"],
    ["Rate", "rate", type(""), undefined, "30/m"],
    ["Adapt", "adapt", choose("off"), false, true],
  ]) {
    await enter(field(page, title));
    await reads(form(page, title).locator(".source"), ["stored"]);
    assert.equal((await service.pool())[name], stored);

    await button(form(page, title), "Back to flag").click();
    await reads(form(page, title).locator(".source"), ["from flags"]);
    assert.equal((await service.pool())[name], flag);
    await until(async () => (await field(page, title).inputValue()) === String(flag));
    assert.ok(await hasFocus(field(page, title)));
  }
  assert.equal((await service.pool()).cap, 2);
});

browserTest("choosing a slot per request shows the order and user cap that come with it", async (t) => {
  const page = await open(t, (await serve(t, ["--pool", "zai=1"])).url, { viewport: { width: 320, height: 640 } });
  await reads(page.locator(".settings"), ["a slot per subagent · fifo order · user cap 2"]);
  await button(page, "Settings").click();

  await field(page, "A slot per").selectOption("request");

  await reads(page.locator(".settings"), ["a slot per request · fair order"]);
  assert.deepEqual([await field(page, "Order").inputValue(), await field(page, "User cap").inputValue()], ["fair", ""]);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
});

browserTest("a rate with no unit gets the service's message, and stays to be mended", async (t) => {
  const service = await serve(t, ["--pool", "zai=1"]);
  const page = await open(t, service.url);
  const refusal = page.locator(".controls .refusal");
  await button(page, "Settings").click();

  await type("60")(field(page, "Rate"));
  await refusal.getByText("/m").waitFor();
  await page.keyboard.type("/m\n");

  await until(async () => (await service.pool()).rate === "60/m");
  await reads(refusal, [""]);
});

browserTest("a member reads the settings as text", async (t) => {
  const token = "mine-0123456789abcdef";
  const flags = ["--pool", "zai=1", "--per", "request", "--user-cap", "3", "--rate", "60/m", "--adapt", "off"];
  const service = await serve(t, [...flags, "--tokens-file", await tokensFile(t, `${token} dev-1\n`)]);
  const page = await open(t, service.url, { httpCredentials: { username: "", password: token } });

  await page.getByText("a slot per request · fair order · user cap 3 · rate 60/m · adapt off").waitFor();
  assert.equal(await page.locator(".pool :is(input, select, button):visible").count(), 0);
});
