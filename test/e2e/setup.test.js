// `capsvc setup` leaves a real opencode capped, and what it cannot mend ends with a plain message.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { latch } from "../plugin/latch.js";
import { serve } from "../plugin/proxy.js";
import { capsvcBin, freePort, launch, until } from "../support/servers.js";
import { noTmux, openTerminal } from "../support/terminal.js";
import { configure, makeHome, runOpencode, scratchDir } from "./opencode.js";
import { fanOut, jobs, onEachLine, shell } from "./suite.js";

const TOKEN = "token-for-these-tests";
const released = readFileSync(new URL("testdata/plugin-0.1.0.tgz", import.meta.url));
const edit = (path, change) => writeFileSync(path, change(readFileSync(path, "utf8")));

onEachLine("setup", (setup, line) => {
  /** A user with a fresh home and a project that has no entry. Only `capsvc setup` is ever given the token. */
  async function newUser(t, { cap = 1, per, flags = [] } = {}) {
    const context = await setup(t, { cap, per, flags: ["--token", TOKEN, ...flags], token: TOKEN });
    const { model, pool } = context;
    const home = makeHome({ npm_config_registry: await serve(t, (request, response) => response.writeHead(404).end()), npm_config_fetch_retries: "0" });
    writeFileSync(join(home.env.HOME, "bin/opencode"), `#!/bin/sh\nexec ${line.bin} "$@"\n`, { mode: 0o755 });
    const directory = scratchDir("project");
    const setEntry = (plugin) => configure(directory, line, { model, providers: [pool.name], plugin });
    setEntry(undefined);

    const cli = async (args, env, program = capsvcBin) => {
      const { child } = launch(program, args, { cwd: directory, env: { ...home.env, ...env } });
      const [code, ...output] = await Promise.all([new Promise((resolve) => child.on("exit", resolve)), text(child.stdout), text(child.stderr)]);
      return { code, output: output.join("") };
    };
    const install = async (args = [], env = {}) => {
      const { code, output } = await cli(["setup", ...args], { CAPSVC_URL: context.capsvc.url, CAPSVC_TOKEN: TOKEN, ...env });
      assert.equal(code, 0, output);
    };
    /** With `background`, 2.x uses the home's background server. */
    const start = (job, env, { background, at = directory } = {}) => {
      const run = runOpencode(line, at, `job:${job}`, env, { home, standalone: !background });
      t.after(() => run.stop());
      return run;
    };
    /** Runs three subagents, and checks that the cap of 1 held with `tickets` tickets in all. */
    const runsCapped = async ({ env, at, tickets = 3 } = {}) => {
      model.script("main", fanOut(jobs("a", 3)));
      const { code, output } = await start("main", env, { at }).exited;
      assert.equal(code, 0, output);
      assert.deepEqual(model.started(), jobs("a", 3));
      assert.equal(model.peak(), 1);
      const { recent } = await pool.reaches(0, 0);
      assert.equal(recent.length, tickets);
      return recent;
    };
    /** Checks that a headless run says this, and lets no subagent through. */
    const holdsBackAndSays = async (pattern) => {
      model.script("main", fanOut(jobs("a", 3)));
      const run = start("main");
      await until(() => /capsvc: no answer/.test(home.log()), "the outage to be noticed");
      assert.deepEqual(model.started(), []);
      // 2.x cannot reach a standard error that is a socket, as Node's is.
      assert.match(line.name === "1.19" ? run.stderr() : home.log(), pattern);
      await run.stop("SIGTERM");
    };
    const releasedEntry = async (options) => {
      const url = await serve(t, (request, response) => response.end(released));
      return [`opencode-capsvc@${url}/plugin.tgz`, { url: context.capsvc.url, ...options }];
    };
    const installReleased = async () =>
      writeFileSync(join(home.env.HOME, ".config/opencode/opencode.json"), JSON.stringify({ plugin: [await releasedEntry({ token: TOKEN, user: "released" })] }));
    const folder = join(home.env.HOME, ".config/opencode/capsvc-plugin");
    return { ...context, home, directory, folder, setEntry, cli, install, start, runsCapped, holdsBackAndSays, releasedEntry, installReleased };
  }

  /** Gives the flags of a capsvc with a certificate from a private authority, and that authority's file. */
  function privateAuthority() {
    const cwd = scratchDir("tls");
    const request = (...args) => execFileSync("openssl", ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "1", ...args], { cwd, stdio: "ignore" });
    request("-subj", "/CN=authority", "-keyout", "ca.key", "-out", "ca.pem");
    request("-subj", "/CN=capsvc", "-addext", "subjectAltName=IP:127.0.0.1", "-CA", "ca.pem", "-CAkey", "ca.key", "-keyout", "key.pem", "-out", "cert.pem");
    return { flags: ["--tls-cert", join(cwd, "cert.pem"), "--tls-key", join(cwd, "key.pem")], authority: join(cwd, "ca.pem") };
  }

  test("one command caps an opencode that has no variables, even behind HTTP_PROXY", async (t) => {
    const { home, model, install, cli, runsCapped } = await newUser(t);
    writeFileSync(join(home.env.HOME, ".config/opencode/opencode.jsonc"), '\ufeff{\r\n  // mine\r\n  "share": "disabled",\r\n}');
    const proxy = await serve(t, (request, response) => response.writeHead(502).end());
    const env = { HTTP_PROXY: proxy, NO_PROXY: new URL(model.url).host };
    await install([], env);
    assert.equal((await cli(["doctor"], env)).code, 0);
    await runsCapped({ env });
  });

  test("a wrong port in the URL entry fails doctor, and its fix caps opencode", async (t) => {
    const { capsvc, setEntry, cli, install, runsCapped } = await newUser(t);
    setEntry([`opencode-capsvc@http://127.0.0.1:${await freePort()}/plugin.tgz`, { url: capsvc.url, token: "{env:CAPSVC_TOKEN}" }]);
    const { code, output } = await cli(["doctor"]);
    assert.equal(code, 1);
    assert.match(output, /opencode cannot load: .*run capsvc setup --project/);
    await install(["--project"], { CAPSVC_URL: "" });
    await runsCapped();
  });

  test("a fresh home whose service is down holds its subagents back, and says why", async (t) => {
    const { capsvc, cli, install, holdsBackAndSays } = await newUser(t);
    await capsvc.stop();
    assert.match((await cli(["setup"], { CAPSVC_URL: capsvc.url })).output, /cannot reach/);
    await install(["--offline"]);
    assert.equal((await cli(["doctor"])).code, 1);
    await holdsBackAndSays(/capsvc: .*the connection was refused/);
  });

  test("doctor and opencode agree on a private authority", async (t) => {
    const { model, startService, cli, install, start, holdsBackAndSays } = await newUser(t);
    const { flags, authority } = privateAuthority();
    const { url } = await startService([...flags, "--cap", "1"]);
    const trust = { NODE_EXTRA_CA_CERTS: authority };
    await install([], { CAPSVC_URL: url, ...trust });
    assert.match((await cli(["doctor"])).output, /FAIL .*NODE_EXTRA_CA_CERTS/);
    await holdsBackAndSays(/capsvc: .*NODE_EXTRA_CA_CERTS/);
    assert.equal((await cli(["doctor"], trust)).code, 0);
    model.script("again", fanOut(jobs("b", 3)));
    await start("again", trust).exited;
    assert.deepEqual([model.started(), model.peak()], [jobs("b", 3), 1]);
  });

  test("a teammate's clone is capped with no binary, and has no token in it", async (t) => {
    const { directory, install, runsCapped } = await newUser(t);
    const git = (...args) => execFileSync("git", ["-c", "user.name=test", "-c", "user.email=test@example.com", ...args], { cwd: directory, stdio: "pipe" });
    git("init");
    await install(["--project"]);
    git("add", ".");
    git("commit", "-m", "Cap opencode");
    assert.equal(spawnSync("git", ["grep", TOKEN], { cwd: directory }).status, 1);
    const clone = scratchDir("clone");
    git("clone", ".", clone);
    rmSync(directory, { recursive: true });
    await runsCapped({ at: clone, env: { ...makeHome().env, CAPSVC_TOKEN: TOKEN } });
  });

  const projectEntries = {
    "the same plugin": async () => {},
    "an older plugin": async ({ directory }) => makeOlder(join(directory, ".capsvc-plugin")),
    "the URL of the released plugin": async ({ setEntry, releasedEntry }) => setEntry(await releasedEntry({ token: "{env:CAPSVC_TOKEN}" })),
  };
  for (const [name, change] of Object.entries(projectEntries)) {
    test(`beside a project's entry for ${name}, the newest plugin counts each request once, with the project's options`, async (t) => {
      const user = await newUser(t, { per: "request" });
      await user.install();
      await user.install(["--project"]);
      await change(user);
      edit(join(user.directory, "opencode.json"), (config) => config.replace('"url":', '"user": "of-the-project", "url":'));
      const recent = await user.runsCapped({ tickets: 5 });
      assert.deepEqual(new Set(recent.map((ticket) => ticket.user)), new Set(["of-the-project"]));
      assert.ok(user.model.requests.every((request) => request.slot));
    });
  }

  test("the released plugin in the global config does not count beside a project's own", async (t) => {
    const { home, install, installReleased, runsCapped } = await newUser(t, { per: "request" });
    await installReleased();
    await install(["--project"]);
    await runsCapped({ tickets: 5 });
    assert.match(home.log(), /capsvc: active: .* as released/);
  });

  test("the terminal UI shows the notices of the plugin on disk, also beside the released one", { skip: noTmux }, async (t) => {
    const { home, directory, capsvc, install, setEntry, releasedEntry } = await newUser(t);
    await install();
    setEntry(await releasedEntry());
    await capsvc.stop();
    const { screen, shows, type } = openTerminal(t, [line.bin, ...line.standalone], { env: home.env, cwd: directory });
    await shows(/Ask anything/);
    type("job:main");
    await shows(/job:main/);
    await until(() => (type("Enter"), /done/.test(screen())), "an answer");
    await shows(/not active: no answer/);
  });

  test("a newcomer needs only to start the program and to run setup", async (t) => {
    const { model, pool, home, cli, start } = await newUser(t);
    const bin = join(scratchDir("archive"), "capsvc");
    cpSync(capsvcBin, bin);
    const url = `http://127.0.0.1:${await freePort()}`;
    const service = launch(bin, [], { env: { HOME: home.env.HOME, CAPSVC_LISTEN: new URL(url).host }, stdio: "ignore" });
    t.after(() => service.stop());
    assert.equal((await cli(["setup"], { CAPSVC_URL: url }, bin)).code, 0);
    const go = latch();
    for (const job of jobs("a", 4)) model.script(job, { after: go });
    model.script("main", fanOut(jobs("a", 4)));
    const run = start("main");
    await until(() => model.running().length === 2);
    await until(async () => (await (await fetch(`${url}/slots?pool=${pool.name}`)).json()).pools[0].waiting === 2);
    go.open();
    await run.exited;
    assert.deepEqual([model.started().length, model.peak()], [4, 2]);
  });

  if (line.name === "1.19") {
    test("it refuses to start when the plugin's folder is gone", async (t) => {
      const { folder, install, start } = await newUser(t);
      await install();
      rmSync(folder, { recursive: true });
      const { code, output } = await start("main").exited;
      assert.equal(code, 1);
      assert.match(output, /installed-by-capsvc-setup does not exist/);
    });
    return;
  }

  const stopsBackgroundServer = (t, home) => t.after(() => spawnSync(line.bin, ["service", "stop"], { env: home.env }));
  const timesActive = (home) => home.log().match(/capsvc: active/g)?.length ?? 0;
  const earlierPlugins = {
    "an older plugin": { installEarlier: ({ install, folder }) => install().then(() => makeOlder(folder)) },
    "the released plugin": { installEarlier: ({ installReleased }) => installReleased() },
    "a project's older plugin in a request pool": {
      installEarlier: ({ install, directory }) => install(["--project"]).then(() => makeOlder(join(directory, ".capsvc-plugin"))),
      args: ["--project"],
      per: "request",
    },
  };
  for (const [name, { installEarlier, args, per }] of Object.entries(earlierPlugins)) {
    test(`setup takes over from ${name} in a running background server, and no ticket is lost`, async (t) => {
      const user = await newUser(t, { cap: 2, per });
      const { model, pool, home, install, start } = user;
      stopsBackgroundServer(t, home);
      await installEarlier(user);
      const go = latch();
      for (const job of jobs("a", 4)) model.script(job, { after: go, ...shell() });
      model.script("a1", { after: go, ...fanOut(["nested"]) });
      model.script("old", fanOut(jobs("a", 4)));
      const old = start("old", {}, { background: true });
      const ids = ({ holders, queue }) => [...holders, ...queue].map((ticket) => ticket.id);
      const before = ids(await pool.reaches(2, 2));

      const greeted = timesActive(home);
      await install(args);
      await until(() => timesActive(home) > greeted, "the new plugin to start");
      // A plugin that has been closed, and not taken over from, drops its tickets after 10 s.
      await sleep(11_000);
      assert.deepEqual(ids(await pool.slots()), before);
      model.script("new", fanOut(jobs("b", 2)));
      const next = start("new", {}, { background: true });
      await pool.reaches(2, per ? 3 : 4); // In a request pool, the new main session waits.
      go.open();
      for (const { code, output } of await Promise.all([old.exited, next.exited])) assert.equal(code, 0, output);

      assert.equal(model.peak(), 2);
      const { recent } = await pool.reaches(0, 0);
      assert.deepEqual(model.started().toSorted(), [...jobs("a", 4), ...jobs("b", 2), "nested"]);
      // One for each request, or else for each subagent and for the one that gave way.
      assert.equal(recent.length, per ? model.requests.length : 8);
      const ofTheNewPlugin = model.requests.filter(({ slot, child }) => slot && child);
      assert.deepEqual(ofTheNewPlugin.map(({ job }) => job).sort(), jobs("b", 2));
    });
  }

  test("a running background server gets a new token from setup", async (t) => {
    const { model, home, install, start } = await newUser(t);
    stopsBackgroundServer(t, home);
    await install(["--offline"], { CAPSVC_TOKEN: "revoked" });
    assert.match((await start("first", {}, { background: true }).exited).output + home.log(), /refused the token/);
    await install();
    await until(() => timesActive(home), "the plugin to be accepted");
    model.script("main", fanOut(jobs("a", 2)));
    await start("main", {}, { background: true }).exited;
    assert.deepEqual([model.started(), model.peak()], [jobs("a", 2), 1]);
  });
});

/** Turns a copy of the plugin into an earlier version. Its requests can be told apart: they name no slot. */
function makeOlder(folder) {
  edit(join(folder, "package.json"), (manifest) => JSON.stringify({ ...JSON.parse(manifest), version: "0.1.9" }));
  edit(join(folder, "src/traffic.js"), (source) => source.replace('"x-capsvc-within"', '"x-older"'));
}
