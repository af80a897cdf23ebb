// What the plugin says as it starts, before any request.
import assert from "node:assert/strict";
import { test } from "node:test";
import manifest from "../../plugin/package.json" with { type: "json" };
import { freePort, until } from "../support/servers.js";
import { answerWith, down, noOpenSSL, serve, servePrivately, silent } from "./proxy.js";
import { children, setup } from "./setup.js";

const token = "the-right-token-0123456789";
const guarded = { flags: ["--token", token], token };

/** Starts the plugin, and gives the one thing that it says. */
async function firstWords(t, setting) {
  const { printed, drawings, logs } = await setup(t, setting);
  await until(() => printed.length);
  assert.deepEqual([logs, drawings[0]], [[`capsvc: ${printed[0]}`], printed[0]]);
  return printed[0];
}

test("once accepted it logs that it is active, disturbs nobody, and names its version in every call", async (t) => {
  const { capsvc, proxy, gate, ask, logs, printed, drawings } = await setup(t, { options: { user: "dev 1&é" } });
  await until(() => logs.length);
  assert.deepEqual([logs, printed, drawings], [[`capsvc: active: sharing slots through ${proxy.url} as dev 1&é`], [], []]);
  await ask("main/a");
  gate.end("main/a");
  await until(() => proxy.of("release").length);
  assert.deepEqual(new Set(proxy.calls.map(({ client }) => client)), new Set([`opencode/${manifest.version}`]));
  const [{ user, program, version }] = (await (await fetch(`${capsvc.url}/v1/clients`)).json()).clients;
  assert.deepEqual([user, program, version], ["dev 1&é", "opencode", manifest.version]);
});

test("with no token, or a wrong one, it says which", async (t) => {
  assert.match(await firstWords(t, guarded), /^not active: the service needs a token. Set the plugin's token .* main sessions are not counted/);
  assert.match(await firstWords(t, { ...guarded, options: { token: "another" } }), /^not active: the service refused the token/);
});

test("with a wrong port it says so, whether nothing listens there or something else", async (t) => {
  const at = (url) => firstWords(t, { options: { url } });
  assert.match(await at(`http://127.0.0.1:${await freePort()}`), /^not active: no answer from .*refused: start capsvc, or correct the url/);
  assert.match(await at(await serve(t, answerWith(200, { ok: true }))), /^not active: .*HTTP 200, which is not an answer of capsvc's/);
  assert.match(await at((await serve(t, down)).replace("http", "https")), /whether the url should start with http:/);
});

test("with a certificate that is not trusted it names the fix", { skip: noOpenSSL }, async (t) => {
  const { url } = await servePrivately(t, down);
  assert.match(await firstWords(t, { options: { url } }), /not trusted: set NODE_EXTRA_CA_CERTS/);
});

test("with a name that is unknown it says so, and points to HTTP_PROXY if that is set", async (t) => {
  const real = fetch;
  const unknown = new TypeError("fetch failed", { cause: { code: "ENOTFOUND" } });
  t.mock.method(globalThis, "fetch", (url, init) => (url.includes("caps.invalid") ? Promise.reject(unknown) : real(url, init)));
  const { env } = process;
  t.after(() => (process.env = env));
  const setting = { options: { url: "http://caps.invalid" } };
  process.env = {};
  assert.match(await firstWords(t, setting), /\(its name was not found: correct the url, or join its network\)/);
  process.env = { http_proxy: "http://me:secret@proxy.invalid" };
  assert.match(await firstWords(t, setting), /network; HTTP_PROXY is set, so check that NO_PROXY has caps.invalid\)/);
});

test("with an unusable option it is not active, though the service answers", async (t) => {
  assert.match(await firstWords(t, { options: { count: "most" } }), /^not active: the plugin's options in opencode.json are unusable/);
});

test("an ignored max is said once", async (t) => {
  const { ask, printed } = await setup(t, { cap: 2, options: { max: "lots" } });
  await Promise.all(children(2).map((session) => ask(session)));
  assert.match(printed.join("\n"), /^max .* is ignored[^\n]*$/);
});

test("a prompt that goes on past a silent service says so, and the service's answer makes the plugin active", async (t) => {
  let answer = silent;
  const url = await serve(t, (request, response) => answer(request, response));
  const { gate, ask, printed } = await setup(t, { options: { url }, times: { awayMs: 100, pollMs: 100 } });
  gate.sessions.learn("main", { prompted: true });
  await ask("main");
  assert.match(printed.join("\n"), /^not active: no answer from .*no answer in time[^\n]*$/);
  answer = answerWith(200, { auth: "none" });
  assert.match(await until(() => printed[1]), /^active: sharing slots/);
});

test("a token that is revoked later is said once, and a passing outage not at all", async (t) => {
  const { proxy, logs, printed } = await setup(t, { options: { token }, times: { pollMs: 20 } });
  await until(() => logs.length);
  for (const meddle of [down, answerWith(401, { error: "unauthorized", message: "unknown token" })]) {
    let polls = 0;
    proxy.meddleInPolls = (call, response) => ++polls && meddle(call, response);
    await until(() => polls > 5 && (meddle === down || printed.length));
  }
  assert.match(printed.join("\n"), /^not active: the service refused the token[^\n]*$/);
});
