// The command line of capsvc proxy.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { after, before, test } from "node:test";
import { capsvcBin, freePort, launch, startCapsvc, startCapsvcProxy, until } from "../support/servers.js";
import { claude, codex, runAgent } from "./agents.js";

/** No test sends a request to it. */
const UNUSED = "http://127.0.0.1:1";
let service;
before(async () => (service = await startCapsvc(["--recovery", "0s"])));
after(() => service.stop());

const flags = (upstream = UNUSED) => ["--url", service.url, "--pool", "p", "--upstream", upstream];
const proxy = (args, env) => spawnSync(capsvcBin, ["proxy", ...args], { encoding: "utf8", env: { PATH: process.env.PATH, ...env }, timeout: 30_000 });

test("a script gets the base URLs, and the proxy exits as it does and writes nothing beside it", () => {
  const script = `fetch(process.env.OPENAI_BASE_URL + "/responses", { method: "POST" }).then((r) => (console.log(r.status), process.exit(7)))`;
  const { status, stdout, stderr } = proxy([...flags(service.url), "--", process.execPath, "-e", script]); // an upstream with no such route
  assert.deepEqual({ status, stdout, stderr }, { status: 7, stdout: "404\n", stderr: "" });
});

test("a command gets Claude Code's timeouts, goes round HTTP_PROXY, and is told if nothing came through", () => {
  const { stdout, stderr } = proxy([...flags(), "--priority", "low", "--", "env"], { no_proxy: "intranet" });
  for (const variable of [
    /^ANTHROPIC_BASE_URL=http:\/\/127.0.0.1:\d+$/m,
    /^OPENAI_BASE_URL=http:\/\/127.0.0.1:\d+\/v1$/m,
    /^CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS=0$/m,
    /^NO_PROXY=intranet,127.0.0.1$/m,
    /^CAPSVC_PRIORITY=low$/m,
  ]) {
    assert.match(stdout, variable);
  }
  assert.match(stderr, /no model request came through/);
});

test("only the SDKs that the upstream may be for are pointed at it", () => {
  for (const [args, pointed] of [
    [[...flags(), "--api", "Gemini"], "GOOGLE_GEMINI"],
    [flags(`${UNUSED}/api/anthropic/`), "ANTHROPIC"],
    [flags(`${UNUSED}/v1beta/openai`), "OPENAI"],
    [flags(), "ANTHROPIC,OPENAI"],
  ]) {
    assert.equal(String(proxy([...args, "--", "env"]).stdout.match(/^\w+(?=_BASE_URL=)|^OLLAMA/gm)), pointed);
  }
});

test("it says when its pool looks mistyped, and is listed as a client", async (t) => {
  const own = await startCapsvc(["--pool", "hosted=3"]);
  t.after(() => own.stop());
  const { stderr } = proxy(["--url", own.url, "--pool", "hostd", "--upstream", UNUSED, "--user", "dev", "--", "true"]);
  assert.match(stderr, /nobody has configured the pool "hostd".*"hosted"/);
  const [{ user, program }] = await until(async () => {
    const { clients } = await (await fetch(`${own.url}/v1/clients`)).json();
    return clients.length && clients;
  });
  assert.deepEqual([user, program], ["dev", "proxy"]);
});

test("Claude Code is not started on settings that would go uncounted", async () => {
  const withSettings = { ...claude, command: (prompt) => [...claude.command(prompt), "--settings", "{}"] };
  const { code, output } = await runAgent(withSettings, "hello", { baseURL: UNUSED, under: [capsvcBin, "proxy", ...flags(), "--"] }).exited;
  assert.equal(code, 2);
  assert.match(output, /take ANTHROPIC_BASE_URL out of its settings/);
});

test("Codex is not started on a provider that would go uncounted", async () => {
  const { code, output } = await runAgent(codex, "hello", { baseURL: service.url, under: [capsvcBin, "proxy", ...flags(), "--"] }).exited;
  assert.equal(code, 2);
  assert.match(output, /give its base_url as --upstream/);
});

test("killing the proxy stops its command", async () => {
  const { child, stop } = launch(capsvcBin, ["proxy", ...flags(), "--", "sh", "-c", "echo begun; sleep 600"], { env: { PATH: process.env.PATH } });
  const lines = createInterface(child.stdout);
  await once(lines, "line");
  await Promise.all([once(lines, "close"), stop()]);
  assert.ok(child.stdout.readableEnded);
});

test("with no command it says what to set, and on SIGTERM lets an answer end", async (t) => {
  const model = createServer().listen(0, "127.0.0.1");
  await once(model, "listening");
  t.after(() => model.close());
  const running = await startCapsvcProxy(flags(`http://127.0.0.1:${model.address().port}`));
  const answer = fetch(`${running.url}/v1/messages`, { method: "POST" });
  const [, response] = await once(model, "request");
  const stopped = running.stop("SIGTERM");
  await once(running.child.stderr, "data");
  response.end("whole");
  assert.equal(await (await answer).text(), "whole");
  await stopped;
  assert.equal(running.child.exitCode, 0);

  assert.ok(running.log().includes(`export ANTHROPIC_BASE_URL=${running.url}\n`));
  assert.ok(running.log().includes(`openai_base_url = "${running.url}/v1"`));
  assert.equal(JSON.parse(running.log().match(/\{"anthropic".*/)[0]).anthropic.baseUrl, running.url);
});

test("bad flags name the fix", async () => {
  const own = `127.0.0.1:${await freePort()}`;
  for (const [args, fix] of [
    [["--pool", "p"], /give a pool and an upstream/],
    [flags("model:8000"), /--upstream must look like/],
    [[...flags(), "--listen", ":0"], /needs --team/],
    [[...flags(`http://${own}`), "--listen", own], /own address/],
    [[...flags(), "--team"], /--tokens-file/],
    [[...flags(), "--team", "--", "true"], /takes no command/],
    [[...flags(), "--tls-cert", "file"], /give both/],
    [[...flags(), "--api", "other"], /one of anthropic, openai/],
    [[...flags(), "--", "no-such-command"], /not found/],
  ]) {
    const { status, stderr } = proxy(args);
    assert.match(stderr, fix);
    assert.ok(status > 0);
  }
});
