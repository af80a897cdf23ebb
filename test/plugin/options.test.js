import assert from "node:assert/strict";
import { hostname } from "node:os";
import { test } from "node:test";
import { poolOf, readSettings } from "../../plugin/src/options.js";

test("with nothing set, the cap is local and subagents alone count", () => {
  const { user, ...settings } = readSettings(undefined, {});
  assert.ok(user.endsWith(`@${hostname()}`));
  const unset = { max: undefined, problem: undefined, warning: undefined };
  assert.deepEqual(settings, { url: "", token: "", pools: new Map(), countAll: false, idleMs: 60_000, fallBack: false, low: false, within: new Map(), ...unset });
});

test("each option has an environment variable, read as people type it", () => {
  const env = {
    CAPSVC_URL: " HTTPS://Caps.example/team// \r",
    CAPSVC_TOKEN: "secret\r\n",
    OPENCODE_SUBAGENT_MAX: " 3\r",
    CAPSVC_USER: " dev1 ",
    CAPSVC_COUNT: "ALL",
    CAPSVC_IDLE_SECONDS: "1.5",
    CAPSVC_WHEN_UNREACHABLE: " Local",
  };
  const { url, token, max, user, countAll, idleMs, fallBack, problem } = readSettings({}, env);
  assert.deepEqual([url, token, max, user], ["https://caps.example/team", "secret", 3, "dev1"]);
  assert.deepEqual([countAll, idleMs, fallBack, problem], [true, 1500, true, undefined]);
});

test("the variables of capsvc run are read, and its priority high means nothing special", () => {
  const { low, within, problem } = readSettings({}, { CAPSVC_PRIORITY: "High", CAPSVC_WITHIN: "zai=ID1&a+b=ID2" });
  assert.deepEqual([low, problem, Object.fromEntries(within)], [false, undefined, { zai: "ID1", "a b": "ID2" }]);
  assert.ok(readSettings({}, { CAPSVC_PRIORITY: " LOW\r" }).low);
});

test("an option wins over its variable, unless it is blank", () => {
  const { max, user } = readSettings({ max: 5, user: "" }, { OPENCODE_SUBAGENT_MAX: "1", CAPSVC_USER: "dev1" });
  assert.deepEqual([max, user], [5, "dev1"]);
});

test("a max that is not a whole number from 1 up counts as unset, and is reported", () => {
  for (const given of [0, -1, 1.5, "two", "2x", "1e3", true]) {
    const { max, warning, problem } = readSettings({ max: given }, {});
    assert.deepEqual([max, problem], [undefined, undefined]);
    assert.match(warning, /OPENCODE_SUBAGENT_MAX.*whole number/);
  }
});

test("an unusable option is named with its fix, and its value is not quoted", () => {
  const cases = [
    [{ url: "localhost:7420" }, /set url .* http:\/\//],
    [{ url: "https://dev1:hunter2@caps.example" }, /no password/],
    [{ token: "hunter2\nhunter2" }, /set token .* one line/],
    [{ count: "hunter2" }, /"subagents" or "all"/],
    [{ whenUnreachable: "hunter2" }, /"wait" or "local"/],
    [{ priority: "hunter2" }, /CAPSVC_PRIORITY.*"normal" or "low"/],
    [{ idleSeconds: 0 }, /set idleSeconds/],
    [{ pools: { a: true } }, /make pools/],
    [{ pools: { a: "b/c" } }, /make pools/],
    [{ pools: ["a"] }, /make pools/],
    [{ URL: "hunter2" }, /remove "URL" \(the options are url,/],
    ["hunter2", /as an object/],
  ];
  for (const [options, fix] of cases) {
    const { problem } = readSettings(options, {});
    assert.match(problem, fix);
    assert.doesNotMatch(problem, /hunter2/);
  }
});

test("pools renames or exempts a provider, and any other is its own pool", () => {
  const settings = readSettings({ pools: { " ZAI-Coding": " Zai ", ollama: false } }, {});
  const providers = ["zai-coding", "Ollama", "OpenAI", "acme/eu", "constructor"];
  assert.deepEqual(providers.map((provider) => poolOf(settings, provider)), ["zai", false, "openai", "acme-eu", "constructor"]);
});
