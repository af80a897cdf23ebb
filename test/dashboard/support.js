// A real capsvc, and its dashboard in a real Chromium.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { after, test } from "node:test";
import { isDeepStrictEqual } from "node:util";
import { chromium } from "playwright-core";
import { startCapsvc, until } from "../support/servers.js";

const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
const executablePath = process.env.CHROMIUM || onPath.find((path) => existsSync(path));
const args = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"];

let browser;
after(() => browser?.close());

/** A test that is skipped for want of a browser, or of what `lacks` names. In CI it fails instead. */
export function browserTest(name, body, lacks = false) {
  const missing = executablePath ? lacks : "chromium on PATH, or $CHROMIUM";
  test(name, { skip: !process.env.CI && missing && `needs ${missing}` }, async (t) => {
    assert.ok(!missing, `needs ${missing}`);
    browser ??= await chromium.launch({ executablePath, args });
    await body(t);
  });
}

/** Starts a capsvc whose tickets outlive the test with no renewals. */
export async function serve(t, flags = [], options = {}) {
  const service = await startCapsvc(["--recovery", "0s", "--lease", "10m", ...flags], options);
  t.after(() => service.stop());
  const call = async (method, path, body, token) => {
    const headers = token ? { authorization: `Bearer ${token}` } : {};
    const response = await fetch(service.url + path, { method, headers, body: JSON.stringify(body) });
    const answer = await response.json();
    assert.ok(response.ok || response.status === 410, answer.message);
    return answer;
  };
  return {
    ...service,
    acquire: (ticket, token) => call("POST", "/v1/acquire", { pool: "zai", ...ticket }, token),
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

/** Opens the dashboard. The test fails on a script error, an alert, or a breach of the page's policy. */
export async function open(t, url, { prepare, ...options } = {}) {
  const page = await browser.newPage(options);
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
