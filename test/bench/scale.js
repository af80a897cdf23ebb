// capsvc at the usual size and at ten times that, each through the interface that users call.
// Usage: node test/bench/scale.js [WORKLOAD...]
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import Redis from "ioredis";
import { storeHistory } from "../support/history.js";
import { capsvcBin, launch, startCapsvc, startRedis, until } from "../support/servers.js";
import { connect, pollAsDashboards, slots } from "./capsvc.js";
import { chosen, figure, heading, median, now, quantile, residentMB, row, times } from "./measure.js";

/** Runs `measure` on a fresh capsvc. Leases are long unless `args` says otherwise, so that queues stay put. */
async function withService(args, measure) {
  const server = await startRedis();
  const service = await startCapsvc(["--redis", server.url, "--recovery=0s", "--lease=1h", "--cap=1", ...args]);
  const redis = new Redis(server.url);
  const send = connect(service.url);
  try {
    return await measure({ ...service, redis, send });
  } finally {
    redis.disconnect();
    await Promise.all([send.close(), service.stop(), server.stop()]);
  }
}

const ticket = (i, pool = "p") => ({ pool, id: `ticket-${i}`, user: `user-${i % 1000}`, model: `model-${i % 3}`, label: "project: explore" });

async function fill(url, n, make = ticket) {
  let next = 0;
  const filler = async (send) => {
    while (next < n) await send("POST", "/v1/acquire", make(next++));
    await send.close();
  };
  await Promise.all(times(64, () => filler(connect(url))));
}

/** Milliseconds that each of `n` calls of `act` took. */
async function timed(n, act) {
  const took = [];
  for (let i = 0; i < n; i++) {
    const start = now();
    await act(i);
    took.push(now() - start);
  }
  return took;
}

/** Grants a second, with 64 contenders for 16 slots, until `enough(grants, ms)`. */
async function grantRate(url, enough = (_, ms) => ms > 5000) {
  const start = now();
  let grants = 0;
  const contend = async (withSlot) => {
    while (!enough(grants, now() - start)) await withSlot(() => grants++);
  };
  await Promise.all(times(64, () => contend(slots(connect(url), { pool: "busy", user_cap: 16 }))));
  return (1000 * grants) / (now() - start);
}

async function queues() {
  for (const order of ["fifo", "fair"]) {
    let short;
    for (const size of [10, 10_000, 100_000]) {
      const cost = await withService(["--order", order], async ({ url, send }) => {
        await fill(url, size);
        const took = [];
        for (let i = 0; i < 3000; i++) {
          const { id } = JSON.parse(await send("GET", "/slots?limit=1")).pools[0].holders[0];
          const start = now();
          await send("POST", "/v1/acquire", ticket(size + i));
          await send("POST", "/v1/release", { pool: "p", id });
          took.push(now() - start);
        }
        return median(took);
      });
      short ??= cost;
      row(`acquire and release, ${order}, ${figure(size)} queued`, `${figure(cost)} ms, ${figure(cost / short)}x`);
    }
  }
}

async function parked() {
  for (const size of [1000, 10_000]) {
    await withService(["--lease=30s"], async ({ url, send, pid }) => {
      await send("POST", "/v1/acquire", ticket("holder"));
      const waiters = times(size, () => connect(url));
      const poll = async (waiter, i) => {
        for (;;) await waiter("POST", "/v1/acquire", { ...ticket(i), wait_ms: 15_000 });
      };
      for (const [i, waiter] of waiters.entries()) {
        poll(waiter, i).catch(() => {}); // it ends by being closed; the count below shows any other end
        if (i % 10 === 0) await sleep(10);
      }
      const took = [];
      let memory = 0;
      for (const start = now(); now() - start < 60_000; await sleep(10)) {
        took.push(...(await timed(1, () => send("POST", "/v1/renew", ticket("holder")))));
        memory = Math.max(memory, residentMB(pid));
      }
      const [, count] = (await send("GET", "/metrics")).match(/\ncapsvc_parked_requests (\d+)/);
      row(`${figure(Number(count))} parked polls`, `${figure(memory)} MB; a renew takes ${figure(median(took))} ms, ${figure(quantile(took, 0.99))} ms at p99`);
      await Promise.all(waiters.map((waiter) => waiter.close()));
    });
  }
}

// The service is frozen for a whole lease, so that it finds them all lapsed at once.
async function lapses() {
  for (const size of [10_000, 100_000]) {
    await withService([`--lease=${size / 5000 + 3}s`], async ({ url, send, redis, child }) => {
      await fill(url, size);
      child.kill("SIGSTOP");
      await sleep(size / 5 + 3000);
      await redis.config("SET", "slowlog-log-slower-than", 200, "slowlog-max-len", 100_000);
      await redis.slowlog("RESET");
      child.kill("SIGCONT");
      const [took] = await timed(1, () => until(async () => JSON.parse(await send("GET", "/slots?limit=0")).pools[0].waiting === 0));
      const longest = Math.max(...(await redis.slowlog("GET", -1)).map(([, , micros]) => micros));
      row(`${figure(size)} leases lapse together`, `longest script call ${figure(longest / 1000)} ms; all gone in ${figure(took)} ms`);
    });
  }
}

async function watchers() {
  for (const pools of [10, 100]) {
    await withService(["--pool=busy=16"], async ({ url, send }) => {
      await fill(url, pools * 1000, (i) => ticket(i, `pool-${i % pools}`));
      const reads = {
        "`/slots`": () => send("GET", "/slots"),
        "`/metrics`": () => send("GET", "/metrics"),
        "`capsvc status`": () => execFileSync(capsvcBin, ["status", "--url", url], { maxBuffer: Infinity }),
      };
      const cells = [];
      for (const [name, read] of Object.entries(reads)) cells.push(`${name} ${figure(median(await timed(9, read)))} ms`);
      row(`${pools} pools of 1,000 waiters`, cells.join(", "));

      const alone = [];
      const watched = [];
      for (let round = 0; round < 3; round++) {
        alone.push(await grantRate(url));
        const closeDashboards = pollAsDashboards(url, 50);
        watched.push(await grantRate(url));
        await closeDashboards();
      }
      row("the same, grants a second with 50 dashboards", `${figure(median(watched) / median(alone))}x of the rate with none`);
    });
  }
}

// The client's own clock times these, so each figure includes the answer's way to it.
async function timers() {
  await withService(["--per=request", "--cap=1000", "--rate=paced=10/s"], async ({ send }) => {
    const grant = async (pool, id) => (await send("POST", "/v1/acquire", { pool, id, wait_ms: 5000 }), now());
    const report = (what, late) => row(`a grant after ${what}`, `${figure(median(late))} ms late, ${figure(Math.max(...late))} ms at worst`);

    const INTERVAL_MS = 103; // with the rate's margin
    const granted = [];
    for (let i = 0; i <= 100; i++) granted.push(await grant("paced", `ticket-${i}`));
    // The first 2 ms of a delay are made up for, so it is the gaps that are too long that count.
    report("its interval at 10 a second", granted.slice(1).map((at, i) => Math.max(0, at - granted[i] - INTERVAL_MS)));

    const COOL_DOWN_MS = 130;
    const late = [];
    for (let i = 0; i < 100; i++) {
      const refuse = (id) => send("POST", "/v1/release", { pool: `cooled-${i}`, id, throttled: true, retry_after_ms: COOL_DOWN_MS });
      await refuse("first");
      const refusedAt = now();
      await refuse("second");
      late.push((await grant(`cooled-${i}`, "retry")) - refusedAt - COOL_DOWN_MS);
    }
    report("a cool-down", late);
  });
}

async function embedded() {
  await withService(["--redis=embedded", "--pool=busy=16"], async ({ url, pid }) => {
    const before = residentMB(pid);
    const rate = await grantRate(url, (grants) => grants >= 100_000);
    row("embedded store, 100,000 grants", `${figure(rate)} a second; ${figure(before)} MB before, ${figure(residentMB(pid))} MB after`);
  });
  for (const size of [10, 100, 1000, 10_000]) {
    await withService(["--redis=embedded"], async ({ url, send }) => {
      await fill(url, size);
      const took = await timed(200, async (i) => {
        await send("POST", "/v1/acquire", ticket(size + i));
        await send("POST", "/v1/release", { pool: "p", id: `ticket-${i}` });
      });
      row(`embedded store, acquire and release, ${figure(size)} queued`, `${figure(median(took))} ms`);
    });
  }
}

/** A month in which every user holds a slot in every minute and hour that is kept. */
function fullMonth(pool, users) {
  const names = times(users, (i) => `${(i * 2654435761).toString(36)}@desk-${i}`);
  const [MINUTE, HOUR, end] = [60_000, 3_600_000, Date.now()];
  const moments = [...times(29 * 24, (i) => end - (30 * 24 - i) * HOUR), ...times(1440, (i) => end - (1440 - i) * MINUTE)];
  const hold = (user, from) => ({ pool, user, from, to: from + Math.round(30_000 * Math.random()), waited: Math.round(2 ** (16 * Math.random())) });
  return moments.flatMap((at) => names.map((user) => hold(user, at)));
}

async function usage() {
  for (const [pools, users] of [[1, 100], [1, 1000], [10, 100]]) {
    await withService(["--pool=busy=16"], async ({ url, send, redis }) => {
      for (let i = 0; i < pools; i++) await storeHistory(`redis://127.0.0.1:${redis.options.port}`, fullMonth(`pool-${i}`, users));
      const cells = [`${figure((await redis.memory("USAGE", "capsvc:{pool-0}:usage", "SAMPLES", 0)) / 1e6)} MB for each pool`];
      for (const since of ["1h", "24h", "7d", "30d"]) cells.push(`${since} ${figure(median(await timed(5, () => send("GET", `/v1/usage?since=${since}`))))} ms`);
      cells.push(`30d's totals ${figure(median(await timed(5, () => send("GET", "/v1/usage?since=30d&totals=true"))))} ms`);
      cells.push(`\`capsvc usage\` ${figure(median(await timed(5, () => execFileSync(capsvcBin, ["usage", "--url", url, "--since", "30d"]))))} ms`);
      row(`a full month of ${figure(users)} users, in ${pools} pool(s)`, cells.join(", "));

      const grants = () => timed(3000, () => slots(send, { pool: "busy" })(() => {}));
      const describe = (took) => `${figure(median(took))} ms, ${figure(quantile(took, 0.99))} ms at p99`;
      const beside = async (program, ...args) => {
        const { child, stop } = launch(program, args, { stdio: "ignore" });
        const took = await grants();
        if (child.exitCode !== null) throw new Error(`${program} failed`);
        await stop();
        return describe(took);
      };
      await grants(); // to warm up
      row("the same, an acquire and a release", describe(await grants()));
      row("beside one 30-day query after another", await beside("curl", "--fail-early", "--fail", `${url}/v1/usage?since=30d#[1-1000000]`));
      row("beside any program that keeps a core busy", await beside("sh", "-c", "while :; do :; done"));
    });
  }
}

async function commands() {
  const starts = [];
  for (let i = 0; i < 21; i++) {
    const start = now();
    const { child, stop } = launch(capsvcBin, ["--listen=127.0.0.1:0"]);
    await once(child.stdout, "data");
    starts.push(now() - start);
    await stop();
  }
  row("start-up, until it listens", `${figure(median(starts))} ms`);
  await withService([], async ({ url }) => {
    const bare = median(await timed(51, () => execFileSync("true")));
    const capped = median(await timed(51, () => execFileSync(capsvcBin, ["run", "--url", url, "--pool", "p", "--", "true"])));
    row("`capsvc run -- true`", `${figure(capped - bare)} ms more than \`true\``);
  });
}

heading("workload", "result");
for (const workload of chosen({ queues, parked, lapses, watchers, timers, usage, embedded, commands })) await workload();
process.exit(); // the contenders' connections are still open
