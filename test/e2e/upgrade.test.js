// A team on 0.1.0 upgrades its service while opencode works on, with the plugin that it has cached.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { latch } from "../plugin/latch.js";
import { createPool } from "../plugin/pool.js";
import { startCapsvc, until } from "../support/servers.js";
import { scratchDir } from "./opencode.js";
import { fanOut, jobs, onEachLine, shell } from "./suite.js";

const RELEASED_COMMIT = "3a22b79";

let released;
function buildReleased() {
  const cwd = scratchDir("released");
  execFileSync("git", ["archive", "--output", join(cwd, "source.tar"), RELEASED_COMMIT], { cwd: fileURLToPath(new URL("../..", import.meta.url)) });
  execFileSync("tar", ["-xf", "source.tar"], { cwd });
  execFileSync("go", ["build", "-buildvcs=false", "-o", "capsvc", "./cmd/capsvc"], { cwd });
  return { program: join(cwd, "capsvc"), plugin: join(cwd, "plugin") };
}

/** Sends each call to the next of `replicas`, as an ingress does. Gives its URL. */
async function startBalancer(t, replicas) {
  let calls = 0;
  const server = createServer((incoming, response) => {
    const { url: path, method, headers } = incoming;
    const call = request({ host: "127.0.0.1", port: replicas[calls++ % replicas.length].port, path, method, headers, agent: false });
    call.on("response", (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)));
    call.on("error", () => response.destroy());
    response.on("close", () => call.destroy());
    incoming.pipe(call);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

onEachLine("upgrading the service", (setup) => {
  test("one replica at a time, under load, with the released plugin", async (t) => {
    const { model, pool: { name }, redis, project, opencode, request: requestOf } = await setup(t);
    released ??= buildReleased();
    const start = async (program) => {
      const replica = await startCapsvc(["--redis", redis.url, "--prefix", name, "--token", "shared", "--user-cap", "100"], { program });
      t.after(() => replica.stop());
      return replica;
    };
    const replicas = [await start(released.program), await start(released.program)];
    const url = await startBalancer(t, replicas);
    const pool = await createPool(url, 3, "shared", name);
    await pool.set({ order: "fair", models: { other: 1 } });

    // One subagent holds its slot throughout. The others pass through the two slots that are left.
    const rolled = latch();
    model.script("long", { after: rolled });
    const short = jobs("s", 40);
    for (const job of short) model.script(job, { ms: 400, ...shell() });
    const app = await project({ url, token: "shared" }, { spec: released.plugin, opencode: await opencode() });
    await app.start("first", fanOut(["long"]));
    await requestOf("long");
    await app.start("second", fanOut(short));
    const moreStart = (n) => {
      const before = model.started().length;
      return until(() => model.started().length >= before + n, `${n} more subagents to start`);
    };

    await moreStart(3);
    for (let i = 0; i < 2; i++) {
      replicas.push(await start());
      await moreStart(3);
      await replicas.shift().stop("SIGTERM");
      await moreStart(3);
    }
    rolled.open();
    await Promise.all([requestOf("first", 2), requestOf("second", 2)]);
    assert.equal(model.peak(), 3);
    assert.deepEqual(short.filter((job) => model.of(job).length !== 2), []);
    const after = await pool.reaches(0, 0);
    assert.deepEqual([after.cap, after.order, after.models.find((m) => m.name === "other").cap], [3, "fair", 1]);
  });
});
