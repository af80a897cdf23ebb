import assert from "node:assert/strict";
import { until } from "../support/servers.js";
import { as, browserTest, button, field, fitsItsWidth, hasFocus, open, reads, serve, tokensFile } from "./support.js";

const form = (page, title) => page.locator("form").filter({ has: field(page, title) });
const choose = (caption) => (input) => input.selectOption({ label: caption });
const type = (text) => (input) => input.fill(text).then(() => input.press("Enter"));

browserTest("each setting is a click away, and once stored shows the flag that it would go back to", async (t) => {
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
    await reads(form(page, title).locator(".reset:visible"), [`Back to ${flag === true ? "on" : flag}`]);
    assert.equal((await service.pool())[name], stored);

    await form(page, title).locator(".reset").click();
    await reads(form(page, title).locator(".reset:visible"), []);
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
  assert.ok(await fitsItsWidth(page));
});

browserTest("a rate with no unit gets the service's message, and stays until it is mended or left", async (t) => {
  const service = await serve(t, ["--pool", "zai=1"]);
  const page = await open(t, service.url);
  const refusal = page.locator(".pool .refusal");
  await button(page, "Settings").click();

  await type("60")(field(page, "Rate"));
  await refusal.getByText("/m").waitFor();
  await page.keyboard.type("/m\n");

  await until(async () => (await service.pool()).rate === "60/m");
  await reads(refusal, [""]);

  await type("soon")(field(page, "Rate"));
  await refusal.getByText("/m").waitFor();
  await page.locator(".settings").click();
  await reads(refusal, [""]);
  assert.equal(await field(page, "Rate").inputValue(), "60/m");
});

browserTest("a model's cap can be set, added, and sent back to its flag or to none", async (t) => {
  const service = await serve(t, ["--pool", "zai=8,zai/glm-5=2"]);
  await service.acquire({ id: "a", model: "constructor" });
  const page = await open(t, service.url);
  const caps = async () => (await service.pool()).models.map(({ name, cap }) => `${name}=${cap}`).join();
  await button(page, "Settings").click();

  await type("3")(field(page, "glm-5"));
  await button(page, "Back to 2").waitFor();
  await field(page, "constructor").fill("4");
  await service.release("a");
  await reads(page.locator(".models .text"), ["glm-5"]);
  await page.keyboard.press("Enter");
  await button(page, "Back to none").waitFor();
  await field(page, "Another model").fill(" GLM-4 ");
  await type("1")(field(page, "Its cap"));
  await field(page, "glm-4").waitFor();
  assert.equal(await caps(), "constructor=4,glm-4=1,glm-5=3");

  await button(page, "Back to 2").click();
  await button(form(page, "constructor"), "Back to none").click();
  await until(async () => (await caps()) === "glm-4=1,glm-5=2");
});

browserTest("a member reads the settings as text", async (t) => {
  const token = "mine-0123456789abcdef";
  const flags = ["--pool", "zai=1", "--per", "request", "--user-cap", "3", "--rate", "60/m", "--adapt", "off"];
  const service = await serve(t, [...flags, "--tokens-file", await tokensFile(t, `${token} dev-1\n`)]);
  const page = await open(t, service.url, as(token));

  await page.getByText("a slot per request · fair order · user cap 3 · rate 60/m · adapt off").waitFor();
  assert.equal(await page.locator(".pool :is(input, select, button):visible").count(), 0);
});
