// Starts what a suite needs: real Redis, capsvc and opencode, shared by its tests.
// Each test has its own model, pool and project directories.
import { after, before, describe } from "node:test";
import { createPool } from "../plugin/pool.js";
import { hasRedis, startCapsvc, startRedis, until } from "../support/servers.js";
import { startModel } from "./model.js";
import { configure, lines, pluginDir, scratchDir, startOpencode } from "./opencode.js";

/** So that only the cap under test binds, and a new pool grants at once. */
const SERVICE_FLAGS = ["--recovery", "0s", "--user-cap", "1000"];

/** Gives "a1" to "aN". */
export const jobs = (prefix, n) => Array.from({ length: n }, (_, i) => `${prefix}${i + 1}`);

/** A step that starts a subagent for each job. */
export const fanOut = (names, call) => ({ calls: names.map((job) => ({ job, ...call })) });

/** Defines a suite once for each line of opencode. `define` gets `setup`, which starts a test, and the line. */
export function onEachLine(title, define) {
  for (const line of lines) {
    describe(`opencode ${line.name}: ${title}`, { skip: !hasRedis && "no redis-server" }, () => {
      const servers = { line };
      before(async () => {
        servers.redis = await startRedis();
        servers.capsvc = await startCapsvc(["--redis", servers.redis.url, ...SERVICE_FLAGS]);
      });
      after(() => Promise.all([servers.opencode, servers.capsvc, servers.redis].map((server) => server?.stop())));
      define((t, setting) => setupTest(servers, t, setting), line);
    });
  }
}

/** `flags` gives the test a capsvc of its own. */
async function setupTest(servers, t, { cap, flags, token } = {}) {
  const { line } = servers;
  const cleanups = [];
  t.after(async () => {
    for (const cleanup of cleanups.reverse()) await cleanup();
  });
  const owned = (server) => (cleanups.push(() => server.stop()), server);
  const model = owned(await startModel());
  const startService = async (args, port) => owned(await startCapsvc([...SERVICE_FLAGS, ...args], { port }));
  const capsvc = flags ? await startService(["--redis", servers.redis.url, "--prefix", crypto.randomUUID(), ...flags]) : servers.capsvc;
  const pool = await createPool(capsvc.url, cap, token);

  /** Writes a project. Its provider is named after the pool. Calling `rewrite` changes the plugin's options. */
  const write = (options, { spec = pluginDir, ...config } = {}) => {
    const directory = scratchDir("project");
    const rewrite = (changed) =>
      configure(directory, line, { model, providers: [pool.name], plugin: [spec, { url: capsvc.url, ...changed }], ...config });
    rewrite(options);
    return { directory, rewrite };
  };

  /** Opens a project, in the suite's opencode unless another is given. */
  const project = async (options, { opencode, ...config } = {}) => {
    const server = opencode ?? (servers.opencode ??= await startOpencode(line));
    const { directory, rewrite } = write(options, config);
    const api = server.open(directory);
    const sessions = [];
    if (!opencode) cleanups.push(() => Promise.allSettled(sessions.map(api.abort)));
    const logStart = server.log().length;
    const create = async (fields) => {
      sessions.push(await api.create({ title: "a test", ...fields }));
      return sessions.at(-1);
    };
    return {
      ...api,
      create,
      rewrite,
      /** What the plugin has logged since the project was opened. */
      notices: () => server.log().slice(logStart).match(/(?<=message=")capsvc: .*/g) ?? [],
      log: server.log,
      pid: server.pid,
      /** Prompts a new main session, whose job takes these steps. */
      start: async (job, ...steps) => {
        model.script(job, ...steps);
        const session = await create();
        await api.prompt(session, `job:${job}`);
        return session;
      },
      /** Waits until none of these sessions is busy. */
      idle: (...ids) => until(async () => !(await api.busy()).some((id) => ids.includes(id)), "sessions to end"),
    };
  };

  return {
    model,
    pool,
    capsvc,
    redis: servers.redis,
    startService,
    write,
    project,
    /** Starts another opencode process, for this test alone. */
    opencode: async (env) => owned(await startOpencode(line, env)),
    /** Makes each job's first request wait for `after`. */
    hold: (names, after) => names.forEach((job) => model.script(job, { after })),
    /** Waits for a job's nth request, and gives it. */
    request: (job, n = 1, ms = undefined) => until(() => model.of(job)[n - 1], `request ${n} of ${job}`, ms),
    /** Waits until exactly `n` subagents' requests are in flight. */
    running: (n) => until(() => model.running().length === n, `${n} requests in flight`),
  };
}
