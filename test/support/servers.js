// Real capsvc and Redis processes on loopback, for tests and benchmarks.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export const capsvcBin = process.env.CAPSVC_BIN || fileURLToPath(new URL("../../bin/capsvc", import.meta.url));
const redisBin = process.env.REDIS_SERVER || "redis-server";

/** False where there is no Redis to start. `make test` says so, and CI refuses it. */
export const hasRedis = !spawnSync(redisBin, ["--version"]).error;

/** Polls `check` until it gives something truthy, and returns that. */
export async function until(check, what = String(check), ms = 60_000) {
  for (const deadline = Date.now() + ms; Date.now() < deadline; await sleep(20)) {
    const value = await check();
    if (value) return value;
  }
  throw new Error(`gave up waiting for ${what}`);
}

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Spawns a process that never outlives this one. `stop(signal)` ends it and waits. */
export function launch(program, args, options) {
  const child = spawn(program, args, options);
  const kill = () => child.kill("SIGKILL");
  process.on("exit", kill);
  const exited = once(child, "exit").finally(() => process.off("exit", kill));
  const stop = async (signal = "SIGKILL") => {
    child.kill(signal);
    await exited;
  };
  return { child, pid: child.pid, stop };
}

/** Starts redis-server with no persistence. Gives `{url, port, pid, stop, flush}`. */
export async function startRedis() {
  const port = await freePort();
  const args = ["--port", String(port), "--bind", "127.0.0.1", "--save", "", "--dir", tmpdir()];
  const server = launch(redisBin, args, { stdio: "ignore" });
  const listens = () =>
    new Promise((resolve) => {
      const socket = connect(port, "127.0.0.1", () => resolve(socket.destroy()));
      socket.on("error", () => resolve(false));
    });
  await until(listens, "Redis to listen");
  const flush = () => once(connect(port, "127.0.0.1").end("FLUSHALL\r\n").resume(), "close");
  return { ...server, port, flush, url: `redis://127.0.0.1:${port}` };
}

/** Starts capsvc, on a free port unless one is given. Gives `{url, port, pid, stop, log}`. */
export const startCapsvc = (args = [], { port = 0, env = {}, program } = {}) =>
  startListening(["--listen", `127.0.0.1:${port}`, ...args], env, program);

/** Starts `capsvc proxy` on a free port, and gives the same. */
export const startCapsvcProxy = (args, env = {}) => startListening(["proxy", "--listen", "127.0.0.1:0", ...args], env);

async function startListening(args, env, program = capsvcBin) {
  const service = launch(program, args, { env });
  let output = "";
  service.child.stdout.on("data", (text) => (output += text));
  service.child.stderr.on("data", (text) => (output += text));
  const [, url] = await until(() => {
    if (service.child.exitCode !== null) throw new Error(`capsvc did not start: ${output}`);
    return output.match(/listening on (\S+)\n/);
  }, "capsvc to listen");
  return { ...service, url, port: Number(new URL(url).port), log: () => output };
}
