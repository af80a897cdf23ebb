// capsvc beside its peers: one Redis, two client processes, medians of three rounds.
// Usage: node test/bench/peers.js [WORKLOAD...]
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { launch, startCapsvc, startRedis } from "../support/servers.js";
import { passFirstPause } from "./capsvc.js";
import { chosen, cpuTime, figure, heading, median, now, row } from "./measure.js";

const ROUNDS = 3;
const WARM_UP_MS = 2000;
const WINDOW_MS = 4000;
const KILL_PATIENCE_MS = 20_000;

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const onNode = [process.execPath, path("contenders.js")];
/** The table's columns, each with the command of its client processes. `make bench` builds the Go one. */
const clientCommands = {
  "capsvc through undici": onNode,
  "capsvc through its Go client": [path("../../bin/bench-contenders")],
  bottleneck: onNode,
  "redis-semaphore": onNode,
};
const isCapsvc = (limiter) => limiter.startsWith("capsvc");

/** Runs `measure` with fresh servers, and a way to start client processes on one shared cap. */
async function trial(limiter, cap, measure) {
  const redis = await startRedis();
  const processes = [redis];
  const settings = { limiter, cap, name: randomUUID(), redisPort: redis.port };
  if (isCapsvc(limiter)) {
    const service = await startCapsvc(["--redis", redis.url, "--pool", `${settings.name}=${cap}`]);
    settings.url = service.url;
    await passFirstPause(service.url, settings.name);
    processes.push(service);
  }
  const servers = processes.map(({ pid }) => pid);
  const client = (work) => {
    const [program, ...args] = clientCommands[limiter];
    const started = launch(program, [...args, JSON.stringify({ ...settings, ...work })], { stdio: ["pipe", "pipe", "inherit"] });
    processes.unshift(started);
    const output = createInterface(started.child.stdout);
    return { ...started, nextMessage: async () => JSON.parse(await once(output, "line")) };
  };
  try {
    return await measure(client, servers);
  } finally {
    for (const { stop } of processes) await stop();
  }
}

/** Gives the grants that began in the window, in order. It throws if they ever exceeded the cap. */
function contend(limiter, { cap, contenders, holdMs, pauseMs }) {
  return trial(limiter, cap, async (client) => {
    const clients = [1, 2].map(() => client({ contenders: contenders / 2, holdMs, pauseMs }));
    const start = now() + WARM_UP_MS;
    await sleep(WARM_UP_MS + WINDOW_MS + 100);
    for (const { child } of clients) child.stdin.end();
    const grants = (await Promise.all(clients.map(({ nextMessage }) => nextMessage()))).flat().sort((a, b) => a.granted - b.granted);
    let running = [];
    for (const grant of grants) {
      running = [...running.filter(({ released }) => released > grant.granted), grant];
      if (running.length > cap) throw new Error(`${limiter} ran ${running.length} at once under a cap of ${cap}`);
    }
    return grants.filter(({ granted }) => granted >= start && granted < start + WINDOW_MS);
  });
}

async function handOff(limiter) {
  const grants = await contend(limiter, { cap: 1, contenders: 8, holdMs: 5, pauseMs: 15 });
  const gaps = grants.slice(1).map((grant, i) => grant.granted - grants[i].released);
  const overtakers = grants.filter((grant, i) => grants.slice(i + 1).some((later) => later.asked < grant.asked));
  return [median(gaps), (100 * overtakers.length) / grants.length];
}

const grantRate = (contenders) => async (limiter) => [(await contend(limiter, { cap: 16, contenders })).length / (WINDOW_MS / 1000)];

const killToGrant = (limiter) =>
  trial(limiter, 1, async (client) => {
    const holder = client({ contenders: 1, forever: true });
    await holder.nextMessage();
    const granted = client({ contenders: 1, forever: true }).nextMessage();
    await sleep(1000 + 1000 * Math.random());
    const killed = now();
    await holder.stop("SIGKILL");
    const seconds = ((await Promise.race([granted, sleep(KILL_PATIENCE_MS, Infinity, { ref: false })])) - killed) / 1000;
    if (seconds < 0) throw new Error(`${limiter} granted a slot that was held`);
    return [seconds];
  });

// The window is half of capsvc's lease, so each waiter polls again once in it.
const idleCPU = (limiter) =>
  trial(limiter, 1, async (client, servers) => {
    await client({ contenders: 1, forever: true }).nextMessage();
    for (let i = 0; i < 2; i++) client({ contenders: 500 });
    await sleep(4000);
    const before = cpuTime(...servers);
    await sleep(15_000);
    return [(cpuTime(...servers) - before) / 150];
  });

// `speed` says how many times as fast capsvc is as bottleneck, the peer that also keeps a queue.
// For the hand-off it is against the faster peer.
const overBottleneck = (ours, bottleneck) => ours / bottleneck;
const workloads = {
  handoff: { measure: handOff, rows: ["hand-off, ms", "grants out of order, %"], speed: (ours, ...peers) => Math.min(...peers) / ours },
  grants64: { measure: grantRate(64), rows: ["grants a second, 64 contenders"], speed: overBottleneck },
  grants1000: { measure: grantRate(1000), rows: ["grants a second, 1,000 contenders"], speed: overBottleneck },
  kill: { measure: killToGrant, rows: ["`kill -9` to next grant, s"] },
  idle: { measure: idleCPU, rows: ["1,000 idle waiters, servers' CPU, % of a core"] },
};

const names = Object.keys(clientCommands);
heading("workload", ...names);
for (const { measure, rows, speed } of chosen(workloads)) {
  const rounds = names.map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [i, name] of names.entries()) rounds[i].push(await measure(name));
  }
  rows.forEach((title, r) => {
    const medians = rounds.map((results) => median(results.map((result) => result[r])));
    const cells = medians.map((n) => (n === Infinity ? `none in ${KILL_PATIENCE_MS / 1000}` : figure(n)));
    const peers = medians.filter((_, i) => !isCapsvc(names[i]));
    for (const [i, name] of names.entries()) {
      if (r === 0 && speed && isCapsvc(name)) cells[i] += ` (${figure(speed(medians[i], ...peers))}x)`;
    }
    row(title, ...cells);
  });
}
