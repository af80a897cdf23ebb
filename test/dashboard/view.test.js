import assert from "node:assert/strict";
import { until } from "../support/servers.js";
import { browserTest, button, fitsItsWidth, open, reads, serve } from "./support.js";

browserTest("holders, waiters with their reasons, and recent tickets follow the pool", async (t) => {
  const service = await serve(t, ["--pool", "zai=3,zai/glm-5=1", "--user-cap", "1"]);
  const page = await open(t, service.url);
  await reads(page.locator("div.tile"), ["free", "free", "free"]);

  await service.acquire({ id: "a", user: "dev-1", model: "glm-5", label: "api / explore" });
  await service.acquire({ id: "b", user: "dev-2", model: "glm-5" });
  await service.acquire({ id: "c", user: "dev-1", model: "glm-4" });
  await reads(page.locator(".tile .user, .tile .label, .tile .model"), ["dev-1", "api / explore", "glm-5"]);
  await reads(page.locator(".queue :is(.position, .user, .badge)"), ["1", "dev-2", "model full", "2", "dev-1", "user at cap"]);
  await reads(page.locator(".used, .queued"), ["1 of 3 in use", "2 waiting"]);
  await reads(page.locator(".models b"), ["0 in use", "1 of 1"]);

  await service.release("c");
  await service.release("a");
  await reads(page.locator(".tile .user"), ["dev-2"]);
  await reads(page.locator(".recent .badge"), ["released", "cancelled"]);
  await reads(page.locator(".queue li"), []);
});

browserTest("ages grow while nothing changes", async (t) => {
  const service = await serve(t, ["--pool", "zai=2"]);
  await service.acquire({ id: "a" });
  const page = await open(t, service.url);
  const age = async () => parseInt(await page.locator(".tile .age").textContent());
  const first = await age();
  await until(async () => (await age()) > first);
});

browserTest("a right-to-left override in a label turns round nothing else", async (t) => {
  const service = await serve(t, ["--pool", "zai=1"]);
  await service.acquire({ id: "holder" });
  await service.acquire({ id: "a", label: "\u2069\u202eabc", model: "5-glm" });
  await service.acquire({ id: "b", label: "שלום", model: "5-glm" });
  const page = await open(t, service.url);

  await reads(page.locator(".queue .label"), ["\\u2069\\u202eabc", "שלום"]);
  for (const model of await page.locator(".queue .model").all()) {
    const lefts = await model.evaluate(({ firstChild: text, previousSibling: label }) => {
      const letters = Array.from(text.data, (_, i) => {
        const range = new Range();
        range.setStart(text, i);
        range.setEnd(text, i + 1);
        return range;
      });
      return [label, ...letters].map((box) => box.getBoundingClientRect().left);
    });
    assert.deepEqual(lefts, lefts.toSorted((a, b) => a - b));
  }
});

browserTest("hostile text stays text, and inside a phone's width", async (t) => {
  const pool = `<img src=x onerror=alert(1)>?#%41&"`;
  const texts = [`<script>alert(1)</script>`, `"><img src=x onerror=alert(2)>`, "__proto__", "W".repeat(120)];
  const service = await serve(t, ["--cap", "2"]);
  for (const text of texts) await service.acquire({ pool, id: text, user: text, label: text, model: text });
  const page = await open(t, service.url, { viewport: { width: 320, height: 640 } });

  await reads(page.locator(".pool h2"), [pool]);
  await reads(page.locator(".user"), texts);
  await reads(page.locator(".tile .label"), texts.slice(0, 2));
  assert.ok(await fitsItsWidth(page));

  for (const text of texts.toReversed()) {
    await page.locator(".evict").last().click();
    await reads(page.locator("dialog[open] dd"), [pool, text, text, text]);
    assert.ok(await page.locator("dialog[open]").evaluate((dialog) => dialog.scrollWidth <= dialog.clientWidth));
    await button(page, "Evict 1 ticket").click();
    await page.locator(".recent .user").getByText(text).waitFor();
  }
  await button(page, "Pause").click();
  await until(async () => (await service.pool(pool)).paused);
  assert.ok(await fitsItsWidth(page));
  assert.equal(await page.locator(":is(main, dialog) :is(img, script)").count(), 0);
});

browserTest("an idle pool opens at its first ticket, and one that was closed stays closed", async (t) => {
  const service = await serve(t, ["--pool", "other=1,zai=2"]);
  const page = await open(t, service.url);
  await reads(page.locator(".pool[open] h2"), []);
  await service.acquire({ id: "a" });
  await reads(page.locator(".pool[open] h2"), ["zai"]);

  await page.getByRole("heading", { name: "zai" }).click();
  await service.acquire({ id: "b" });

  await reads(page.locator(".used"), ["0 of 1 in use", "2 of 2 in use"]);
  await reads(page.locator(".pool[open] h2"), []);
});

browserTest("the colours follow the system's scheme", async (t) => {
  const page = await open(t, (await serve(t)).url);
  const red = (property) => page.evaluate((name) => Number(getComputedStyle(document.body)[name].match(/\d+/)), property);
  assert.ok((await red("backgroundColor")) > (await red("color")));
  await page.emulateMedia({ colorScheme: "dark" });
  assert.ok((await red("backgroundColor")) < (await red("color")));
});
