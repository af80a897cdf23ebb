// The dashboard in Chromium, and what open dashboards cost the service, at a team's size and ten times that.
// Usage: node test/bench/dashboard.js [usual] [tenfold]
import { setTimeout as sleep } from "node:timers/promises";
import { startChromium } from "../support/browser.js";
import { storeHistory } from "../support/history.js";
import { startCapsvc, startRedis } from "../support/servers.js";
import { connect, pollAsDashboards, slots } from "./capsvc.js";
import { chosen, cpuTime, figure, heading, median, now, row, times } from "./measure.js";

/** One pool has `size` holders and as many waiters, of `size` users. A tenth as many other pools have a holder each. */
async function fill(send, size) {
  const acquire = (pool, i) =>
    send("POST", "/v1/acquire", { pool, id: crypto.randomUUID(), user: `dev-${i % size}`, model: `model-${i % 3}`, label: `project-${i}: explore` });
  for (let i = 0; i < 2 * size; i++) await acquire("long", i);
  for (let i = 1; i < size / 10; i++) await acquire(`pool-${i}`, i);
}

/** For 30 days, every pool has been used in each hour, and the long one by a tenth of its users. */
function past(size) {
  const hold = (pool, user, hoursAgo) => {
    const from = Date.now() - hoursAgo * 3_600_000;
    return { pool, user: `dev-${user % size}`, from, to: from + 30_000, waited: user, held: 1, cap: 4 };
  };
  const inHour = (i) => times(size / 10, (n) => [hold("long", (i * size) / 10 + n, i + 1), hold(`pool-${n}`, i, i + 1)]);
  return times(30 * 24, inHour).flat(2);
}

/** Takes and gives back ten slots a second, so that every snapshot is new. Gives a function that stops. */
function churn(send) {
  const withSlot = slots(send, { pool: "pool-1", user: "ci" });
  let going = true;
  const done = (async () => {
    while (going) await withSlot(() => sleep(100));
  })();
  return () => ((going = false), done);
}

/** The share of a core that the processes use over ten seconds. */
async function load(...pids) {
  const [before, start] = [cpuTime(...pids), now()];
  await sleep(10_000);
  return `${figure((100 * (cpuTime(...pids) - before)) / (now() - start))}%`;
}

async function inBrowser(url, report) {
  const browser = await startChromium();
  const page = await browser.newPage();
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Performance.enable");
  const busyMS = async () => 1000 * (await devtools.send("Performance.getMetrics")).metrics.find(({ name }) => name === "TaskDuration").value;
  const time = async (what, act) => {
    const took = [];
    for (let i = 0; i < 5; i++) {
      const start = now();
      await act(i);
      took.push(now() - start);
    }
    report(what, `${figure(median(took))} ms`);
  };
  const visit = async (hash, shown) => {
    await page.goto("about:blank");
    await page.goto(`${url}/${hash}`);
    await page.waitForFunction((selector) => globalThis.document.querySelector(selector), shown);
  };
  const watch = async (what) => {
    const before = await busyMS();
    await sleep(5000);
    report(`the page's work a second, ${what}`, `${figure(((await busyMS()) - before) / 5)} ms`);
  };

  await time("loading History", () => visit("#view=history&since=7d", ".top-users td"));
  await time("loading one pool's History", () => visit("#view=history&since=7d&pool=long", ".top-users td"));
  await time("loading Clients", () => visit("#view=clients", ".clients td"));
  await time("loading Pools", () => visit("", ".pool"));
  const find = page.getByLabel("Find", { exact: true });
  await time("a search", (i) => find.fill(["d", "dev-7", "model", "9", "explore"][i]).then(() => page.evaluate("new Promise(requestAnimationFrame)")));
  await find.fill("");
  await page.getByRole("heading", { name: "long" }).click();
  await watch("with the long pool open");
  for (const more = page.locator(".pool .more:visible"); (await more.count()) > 0; ) await more.first().dispatchEvent("click");
  await watch("with all its tickets shown");
  await browser.close();
}

async function measure(size) {
  const report = (what, result) => row(`${size / 10} pools, ${figure(size)} holders, waiters and users`, what, result);
  const redis = await startRedis();
  await storeHistory(redis.url, past(size));
  const service = await startCapsvc(["--redis", redis.url, "--recovery=0s", "--lease=1h", `--pool=long=${size}`]);
  const send = connect(service.url);
  await fill(send, size);
  const stopChurn = churn(send);
  await inBrowser(service.url, report);
  for (const dashboards of [0, 1, size]) {
    const close = pollAsDashboards(service.url, dashboards);
    const [ofService, ofRedis] = await Promise.all([load(service.pid), load(redis.pid)]);
    report(`share of a core, with ${figure(dashboards)} open`, `capsvc ${ofService}, Redis ${ofRedis}`);
    await close();
  }
  await stopChurn();
  await Promise.all([send.close(), service.stop(), redis.stop()]);
}

heading("size", "workload", "result");
for (const size of chosen({ usual: 100, tenfold: 1000 })) await measure(size);
