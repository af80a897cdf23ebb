import assert from "node:assert/strict";
import { storeHistory } from "../support/history.js";
import { hasRedis, startRedis } from "../support/servers.js";
import { browserTest, fitsItsWidth, link, open, reads, serve } from "./support.js";

const minute = 60_000;
const hour = 60 * minute;

browserTest("a page opened after a rush shows its grants, its peak, its 429s and who held the slots", async (t) => {
  const service = await serve(t, ["--pool", "zai=8", "--per", "request"]);
  for (let i = 0; i < 48; i++) await service.acquire({ id: `ticket-${i}`, user: i < 8 ? "dev-1" : "ci", model: "glm-5" });
  for (let i = 47; i >= 0; i--) await service.release(`ticket-${i}`, { model: "glm-5", throttled: i > 4 && i < 8 });
  const page = await open(t, service.url, { viewport: { width: 320, height: 640 } });

  await link(page.locator(".pool"), "History").click();

  await reads(page.locator(".totals dd:is([data-part=grants], [data-part=throttled])"), ["8", "3"]);
  await reads(page.locator(".legend li:visible"), ["peak 8", "mean ", "cap ", "learned limit ", "peak 40", "95th percentile ", "requests "]);
  await reads(page.locator(".top-users td:first-child"), ["dev-1"]);
  assert.ok(await fitsItsWidth(page));
  const [{ grants, users, series }] = (await (await fetch(`${service.url}/v1/usage?totals=true`)).json()).pools;
  assert.deepEqual([grants, users, series], [8, [], []]);
});

browserTest(
  "history covers an hour, a day, a week or 30 days, also of a pool that has gone, and the keyboard reads each step",
  async (t) => {
    const redis = await startRedis();
    t.after(() => redis.stop());
    const start = Math.floor(Date.now() / minute) * minute;
    const hold = (user, ago, more) => ({ pool: "gone", user, from: start - ago, to: start - ago + minute, held: 1, cap: 4, ...more });
    await storeHistory(redis.url, [
      ...[1, 2, 3].map(() => hold("dev-1", 30 * minute, { held: 3, waiting: 12, limit: 3, throttled: 2, waited: 15 })),
      hold("dev-2", 5 * hour),
      hold("ci", 72 * hour, { to: start - 71 * hour }),
      hold("dev-3", 29 * 24 * hour, { to: start - (29 * 24 - 2) * hour }),
    ]);
    const service = await serve(t, ["--redis", redis.url, "--pool", "unused=1"]);
    const page = await open(t, service.url);
    const users = page.locator(".top-users td:first-child");

    await link(page.getByRole("navigation", { name: "Views" }), "History").click();
    await reads(page.locator(".totals dd"), ["3", "3m 00s", "15ms", "15ms", "6"]);
    await reads(page.locator(".top-users td"), ["dev-1", "100%", "3m 00s", "3", "15ms"]);

    await page.locator(".charts").focus();
    const values = () => page.locator(".legend b").allTextContents();
    for (let step = 0; step < 40 && (await values())[2] !== "4"; step++) await page.keyboard.press("ArrowLeft");
    assert.deepEqual(await values(), ["3", "3", "4", "3", "12", "15ms", "6"]);
    // Three slots reach three quarters of the way up to the cap of four.
    assert.match(await page.locator("path.cap").getAttribute("d"), /^M[\d.]+ 0\.0H[\d.]+$/);
    assert.match(await page.locator("path.mean").getAttribute("d"), /V25\.0H/);

    await link(page, "Day").click();
    await reads(users, ["dev-1", "dev-2"]);
    await link(page, "Week").click();
    await page.reload();
    await reads(users, ["ci", "dev-1", "dev-2"]);
    await link(page, "30 days").click();
    await reads(users, ["dev-3", "ci", "dev-1", "dev-2"]);

    await page.getByRole("combobox", { name: "Pool" }).selectOption("unused");
    await page.getByText("No use in that time.").waitFor();
    assert.ok(await page.locator(".charts").isHidden());
  },
  !hasRedis && "redis-server",
);
