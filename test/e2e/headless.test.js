// What a headless `opencode run` prints on standard error when it is not capped as meant, or waits.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { forwardTo, noOpenSSL, servePrivately } from "../plugin/proxy.js";
import { freePort, until } from "../support/servers.js";
import { runOpencode, scratchDir } from "./opencode.js";
import { fanOut, jobs, onEachLine } from "./suite.js";

/** Gives a command a pipe for standard error, as a shell or a CI runner does. Node would give it a socket. */
const PIPED = ["bash", "-c", 'exec "$@" 2> >(cat >&2)', "bash"];

onEachLine("headless", (setup, line) => {
  function start(t, { directory }, env) {
    const run = runOpencode(line, directory, "job:main", env, { under: PIPED });
    t.after(() => run.stop());
    return { ...run, prints: (pattern) => until(() => pattern.test(run.stderr()), `${pattern} on standard error`) };
  }

  test("a wrong port is named, though no subagent is ever started", async (t) => {
    const { write } = await setup(t);
    const run = start(t, write({ url: `http://127.0.0.1:${await freePort()}` }));
    assert.equal((await run.exited).code, 0);
    assert.match(run.stderr(), /^capsvc: not active: no answer from http:.*refused: start capsvc, or correct the url/m);
    assert.doesNotMatch(run.log(), /capsvc: active/);
  });

  test("with the service down, it says so at the start and as subagents wait, and is active once the service is up", async (t) => {
    const { model, capsvc, startService, write } = await setup(t, { flags: [] });
    await capsvc.stop();
    model.script("main", fanOut(jobs("a", 2)));
    const run = start(t, write());
    await run.prints(/capsvc: not active[^]*capsvc: no answer from .* subagents wait for it/);
    assert.deepEqual(model.started(), []);
    await startService(["--cap", "1", "--recovery", "6s"], capsvc.port);
    await run.exited;
    assert.match(run.stderr(), /capsvc: active: sharing slots/);
    assert.deepEqual([model.started(), model.peak()], [jobs("a", 2), 1]);
  });

  test("a missing token is named, and the right one makes it active under the token's name", async (t) => {
    const token = "the-right-token-0123456789";
    const file = join(scratchDir("tokens"), "tokens");
    writeFileSync(file, `${token} dev-7\n`);
    const { write } = await setup(t, { flags: ["--tokens-file", file] });
    const [without, right] = [start(t, write()), start(t, write({ token, user: "laptop" }))];
    await Promise.all([without.exited, right.exited]);
    assert.match(without.stderr(), /capsvc: not active: the service needs a token/);
    assert.doesNotMatch(without.log(), /capsvc: active/);
    assert.match(right.log(), /capsvc: active: sharing slots through \S+ as dev-7/);
    assert.doesNotMatch(right.stderr(), /capsvc/);
  });

  test("a private CA is named with its fix, and the fix works", { skip: noOpenSSL }, async (t) => {
    const { capsvc, write } = await setup(t);
    const { url, certificate } = await servePrivately(t, forwardTo(capsvc.url));
    const NODE_EXTRA_CA_CERTS = join(scratchDir("ca"), "ca.pem");
    writeFileSync(NODE_EXTRA_CA_CERTS, certificate);
    const [untrusting, trusting] = [start(t, write({ url })), start(t, write({ url }), { NODE_EXTRA_CA_CERTS })];
    await Promise.all([untrusting.exited, trusting.exited]);
    assert.match(untrusting.stderr(), /capsvc: not active: .*not trusted: set NODE_EXTRA_CA_CERTS/);
    assert.match(trusting.log(), /capsvc: active/);
  });

  test("a wait is printed with its place and reason", async (t) => {
    const { model, pool, write } = await setup(t, { cap: 1 });
    const free = await pool.occupy(t);
    model.script("main", fanOut(jobs("a", 2)));
    const run = start(t, write());
    await run.prints(/^capsvc: waiting for \w+: 1st in line, the pool is full \(1 of 1 held\)/m);
    await free();
    assert.equal((await run.exited).code, 0);
  });
});
