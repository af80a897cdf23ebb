import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { until } from "../support/servers.js";
import { as, browserTest, button, field, open, reads, serve, tokensFile } from "./support.js";

browserTest("an admin changes the cap and order, pauses, and goes back to the flags", async (t) => {
  const service = await serve(t, ["--pool", "zai=1"]);
  const page = await open(t, service.url);
  const settings = async () => {
    const { cap, order, paused } = await service.pool();
    return `${cap} ${order} ${paused}`;
  };

  await field(page, "Cap").fill("12");
  await page.keyboard.press("Enter");
  await button(page, "Settings").click();
  await page.getByLabel("Order").selectOption("fair");
  await button(page, "Pause").click();
  await until(async () => (await settings()) === "12 fair true");
  await reads(page.locator("summary .warning, div.tile"), ["paused", "12 free"]);

  await button(page, "Resume").click();
  await button(page.locator(".controls"), "Back to 1").click();
  await button(page.locator(".panel"), "Back to fifo").click();
  await until(async () => (await settings()) === "1 fifo false");
  await until(async () => (await field(page, "Cap").inputValue()) === "1");
});

browserTest("a pool named with two dots can be paused", async (t) => {
  const service = await serve(t, ["--pool", "..=1"]);
  await button(await open(t, service.url), "Pause").click();
  await until(async () => (await service.pool("..")).paused, "the pause", 10_000);
});

browserTest("updates keep a half-typed cap and its focus, until Escape", async (t) => {
  const service = await serve(t, ["--pool", "zai=1"]);
  const page = await open(t, service.url);
  const cap = field(page, "Cap");
  await cap.fill("4");

  await service.patch({ cap: 2 });
  await service.acquire({ pool: "earlier", id: "a" });
  await reads(page.locator(".used"), ["1 of 4 in use", "0 of 2 in use"]);
  await page.keyboard.type("2");
  assert.equal(await cap.last().inputValue(), "42");

  await page.keyboard.press("Escape");
  assert.equal(await cap.last().inputValue(), "2");
});

browserTest("a cap that was typed and left goes back to the real one", async (t) => {
  const service = await serve(t, ["--pool", "zai=3"]);
  const page = await open(t, service.url);
  await field(page, "Cap").fill("7");
  await page.locator(".settings").click();
  assert.equal(await field(page, "Cap").inputValue(), "3");

  await field(page, "Cap").fill("8");
  await button(page, "Set").click();
  await reads(page.locator(".used"), ["0 of 8 in use"]);
});

browserTest("a change that fails in an outage says so until the service is back", async (t) => {
  const first = await serve(t, ["--pool", "zai=1"]);
  await first.patch({ paused: true });
  const page = await open(t, first.url, { prepare: (page) => page.clock.install() });
  const refusal = page.locator(".pool .refusal");
  await first.stop();
  await reads(page.getByRole("status"), ["Connection lost"]);
  // With the page's clock stopped, the refusal cannot just time out.
  await page.clock.pauseAt(await page.evaluate(() => Date.now() + 60_000));

  await button(page, "Resume").click();
  await reads(refusal, ["capsvc did not answer."]);

  await serve(t, ["--pool", "zai=1"], { port: first.port });
  await page.clock.runFor(2000);
  await reads(page.getByRole("status"), ["Live"]);
  await reads(refusal, [""]);
});

browserTest("a double click on Pause pauses, and so does a held Enter", async (t) => {
  const service = await serve(t, ["--pool", "zai=1"]);
  const page = await open(t, service.url);
  const patches = [];
  page.on("request", (request) => request.method() === "PATCH" && patches.push(request.postDataJSON()));

  await button(page, "Pause").hover();
  for (const clickCount of [1, 2]) {
    await page.mouse.down({ clickCount });
    await page.mouse.up({ clickCount });
    await button(page, "Resume").waitFor();
  }
  assert.equal((await service.pool()).paused, true);

  for (let i = 0; i < 2; i++) {
    await page.keyboard.down("Enter");
    await button(page, "Pause").waitFor();
  }
  await page.waitForResponse(/overview/);
  assert.deepEqual(patches, [{ paused: true }, { paused: false }]);
});

browserTest("the controls follow when admin is gained or lost with the page open", async (t) => {
  const token = "mine-0123456789abcdef";
  const path = await tokensFile(t, `${token} dev-1\n`);
  const service = await serve(t, ["--tokens-file", path], { token });
  await service.acquire({ id: "a" });
  const page = await open(t, service.url, as(token));
  await reads(page.getByRole("button"), ["Set up"]);

  await writeFile(path, `${token} dev-1 admin\n`);
  await button(page, "Settings").click();
  await reads(page.locator(".identity"), ["dev-1 (admin)"]);
  await button(page, "Evict dev-1: a").click();

  await writeFile(path, `${token} dev-1\n`);
  await reads(page.getByRole("button"), ["Set up"]);
  await reads(page.locator(".identity"), ["dev-1"]);
});

browserTest("a member sees which tickets are theirs, and no controls", async (t) => {
  const [mine, theirs] = ["mine-0123456789abcdef", "theirs-0123456789abcdef"];
  const service = await serve(t, ["--tokens-file", await tokensFile(t, `${mine} dev-1\n${theirs} dev-2 admin\n`)]);
  await service.acquire({ id: "a" }, mine);
  await service.acquire({ id: "b" }, theirs);
  const page = await open(t, service.url, as(mine));

  await reads(page.locator(".tile .user"), ["dev-1", "dev-2"]);
  await reads(page.locator(".mine .user"), ["dev-1"]);
  await reads(page.getByRole("button"), ["Set up"]);
});
