// `capsvc doctor` and `capsvc setup` are in Go. This holds what they know of the options to what the plugin does.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { readSettings } from "../../plugin/src/options.js";
import { capsvcBin, startCapsvc } from "../support/servers.js";

function makeHome(t) {
  const home = mkdtempSync(join(tmpdir(), "capsvc-doctor-"));
  t.after(() => rmSync(home, { recursive: true }));
  const capsvc = (args, env) => spawnSync(capsvcBin, args, { cwd: home, env: { HOME: home, ...env }, encoding: "utf8" });
  return { home, capsvc };
}

test("doctor refuses just the options that the plugin refuses", async (t) => {
  const { home, capsvc } = makeHome(t);
  const { url, stop } = await startCapsvc(["--recovery", "0s"]);
  t.after(() => stop());
  const names = readSettings({ unknown: 1 }, {}).problem.match(/the options are (.*)\)/)[1].split(", ");
  const values = {
    url: ["localhost:7420", `${url}/?a=b`, ` ${url.toUpperCase()}// `, url.replace("//", "//me:secret@"), 7420],
    token: ["a\nb", "é", " a\r\n"],
    max: [0, "two"],
    count: [" ALL", "some", true, ""],
    idleSeconds: [0, -1, "1.5", 86_400, 86_401, "soon"],
    whenUnreachable: ["Local", "fail"],
    priority: ["high", "LOW", "urgent"],
    pools: [{ a: false }, { a: " False" }, { a: "B" }, { a: "" }, { a: "b/c" }, { a: true }, { a: null }, [], "a"],
    requires: [""],
    Max: [1],
  };
  const cases = [...names.map((name) => [name, null]), ...Object.entries(values).flatMap(([name, all]) => all.map((value) => [name, value]))];
  for (const [name, value] of cases) {
    const options = { [name]: value };
    const env = { CAPSVC_URL: url };
    writeFileSync(join(home, "opencode.json"), JSON.stringify({ plugin: [[fileURLToPath(new URL("../../plugin", import.meta.url)), options]] }));
    const { status, stdout } = capsvc(["doctor"], env);
    assert.equal(status, readSettings(options, env).problem ? 1 : 0, `${JSON.stringify(options)}\n${stdout}`);
  }
});

test("the plugin finds the token that setup saved, for that address alone, unless it is given another", (t) => {
  const { home, capsvc } = makeHome(t);
  assert.equal(capsvc(["setup", "--offline"], { CAPSVC_URL: "HTTPS://Caps.example:443/team/", CAPSVC_TOKEN: "saved" }).status, 0);
  const { HOME } = process.env;
  process.env.HOME = home;
  t.after(() => (process.env.HOME = HOME));
  const url = "https://caps.example/team/";
  assert.equal(readSettings({ url, token: "" }, {}).token, "saved");
  assert.equal(readSettings({ url }, { CAPSVC_TOKEN: "given" }).token, "given");
  assert.equal(readSettings({ url: "https://caps.example" }, {}).token, "");
});
