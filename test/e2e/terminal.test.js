// The wait, as the real terminal UI shows it in tmux.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { latch } from "../plugin/latch.js";
import { serve } from "../plugin/proxy.js";
import { until } from "../support/servers.js";
import { makeHome } from "./opencode.js";
import { fanOut, jobs, onEachLine } from "./suite.js";

const skip = spawnSync("tmux", ["-V"]).error && "no tmux";

onEachLine("terminal UI", (setup, line) => {
  test("a fan-out of 30 shows one notice with its place and the reason, and none of it reaches the model", { skip }, async (t) => {
    const { model, pool, capsvc, write, request } = await setup(t, { cap: 1 });
    const free = await pool.occupy(t);
    const asked = latch();
    model.script("main", { ...fanOut(jobs("a", 30)), after: asked });
    const { directory } = write({}, { spec: `opencode-capsvc@${capsvc.url}/plugin.tgz` });
    const emptyRegistry = await serve(t, (request, response) => response.writeHead(404).end());
    const home = makeHome({ LANG: "C.UTF-8", npm_config_registry: emptyRegistry });
    const tmux = (...args) => execFileSync("tmux", ["-S", join(home.env.HOME, "tmux"), ...args], { env: home.env, encoding: "utf8" });
    tmux("new-session", "-d", "-x", "140", "-y", "50", "-c", directory, "env", line.bin, ...line.standalone);
    t.after(() => tmux("kill-server"));
    const shows = (pattern) => until(() => [tmux("capture-pane", "-p")].find((screen) => pattern.test(screen)), `${pattern} on screen`);

    await shows(/Ask anything/);
    tmux("send-keys", "job:main");
    await shows(/job:main/);
    await until(() => (tmux("send-keys", "Enter"), model.of("main").length), "the prompt to be sent");
    const keepAhead = setInterval(() => pool.acquire("ahead").catch(() => {}), 1000);
    t.after(() => clearInterval(keepAhead));
    await pool.acquire("ahead");
    asked.open();
    const askedAt = performance.now();
    await shows(/waiting for \w+: 2nd in line, the pool is/);
    await pool.reaches(1, 31);
    // A long wait is mentioned again every 30 s.
    const notices = await until(() => home.log().match(/capsvc: waiting/g));
    assert.ok(notices.length <= 1 + (performance.now() - askedAt) / 30_000, `${notices.length} notices`);

    await pool.release("ahead");
    await free();
    await request("main", 2);
    assert.doesNotMatch(JSON.stringify(model.requests.map((sent) => sent.text)), /waiting for p|in line,/);
  });
});
