// A real capsvc, and its dashboard in a real Chromium.
import assert from "node:assert/strict";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { isDeepStrictEqual } from "node:util";
import { hasChromium, startChromium } from "../support/browser.js";
import { startCapsvc, until } from "../support/servers.js";

let browser;
after(() => browser?.close());

/** A test that is skipped for want of a browser, or of what `lacks` names. In CI it fails instead. */
export function browserTest(name, body, lacks = false) {
  const missing = hasChromium ? lacks : "chromium on PATH, or $CHROMIUM";
  test(name, { skip: !process.env.CI && missing && `needs ${missing}` }, async (t) => {
    assert.ok(!missing, `needs ${missing}`);
    browser ??= await startChromium();
    await body(t);
  });
}

/** Starts a capsvc whose tickets outlive the test with no renewals. Calls send `options.token` unless given another. */
export async function serve(t, flags = [], options = {}) {
  const service = await startCapsvc(["--recovery", "0s", "--lease", "10m", ...flags], options);
  t.after(() => service.stop());
  const call = async (method, path, body, token = options.token, client = "") => {
    const headers = { authorization: `Bearer ${token ?? ""}`, "x-capsvc-client": client };
    const response = await fetch(service.url + path, { method, headers, body: JSON.stringify(body) });
    const answer = await response.json();
    assert.ok(response.ok || response.status === 410, answer.message);
    return answer;
  };
  return {
    ...service,
    acquire: (ticket, token, client) => call("POST", "/v1/acquire", { pool: "zai", ...ticket }, token, client),
    release: (id, report) => call("POST", "/v1/release", { pool: "zai", id, ...report }),
    patch: (patch) => call("PATCH", "/v1/pools/zai", patch),
    pool: async (name = "zai") => (await call("GET", `/slots?${new URLSearchParams({ pool: name })}`)).pools[0],
  };
}

export async function tokensFile(t, text) {
  const folder = await mkdtemp(join(tmpdir(), "capsvc-"));
  t.after(() => rm(folder, { recursive: true }));
  await writeFile(join(folder, "tokens"), text);
  return join(folder, "tokens");
}

export const as = (token) => ({ httpCredentials: { username: "", password: token } });

/** A browser window, whose tabs share their connections. */
export async function newWindow(t, options) {
  const window = await browser.newContext(options);
  t.after(() => window.close());
  return window;
}

/** Opens the dashboard. The test fails on a script error, an alert, or a breach of the page's policy. */
export async function open(t, url, { prepare, window, ...options } = {}) {
  const page = await (window ?? (await newWindow(t, options))).newPage();
  const faults = [];
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(dialog.message()));
  page.on("console", (line) => line.text().includes("Content Security Policy") && faults.push(line.text()));
  t.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  await prepare?.(page);
  await page.goto(url);
  await reads(page.getByRole("status"), ["Live"]);
  return page;
}

/** Waits until the locator's elements have these texts. */
export async function reads(locator, expected) {
  let texts;
  await until(async () => isDeepStrictEqual((texts = await locator.allTextContents()), expected)).catch((error) => {
    assert.deepEqual(texts, expected);
    throw error;
  });
}

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const hasFocus = (locator) => locator.evaluate((element) => element === document.activeElement);
export const field = (page, title) => page.getByLabel(title, { exact: true });
export const link = (scope, name) => scope.getByRole("link", { name, exact: true });
export const fitsItsWidth = (page) => page.evaluate(() => document.documentElement.scrollWidth <= innerWidth);
