// Starts what a suite needs: real Redis, capsvc and opencode, shared by its tests.
// Each test has its own model, pool and project directories.
import { after, before, describe } from "node:test";
import { fileURLToPath } from "node:url";
import { createPool } from "../plugin/pool.js";
import { hasRedis, startCapsvc, startRedis, until } from "../support/servers.js";
import { startModel } from "./model.js";
import { configure, lines, pluginDir, scratchDir, startOpencode } from "./opencode.js";

/** For each kind of pool: so that only the cap under test binds, and a new pool grants at once. */
const SERVICE_FLAGS = {
  subagent: ["--recovery", "0s", "--user-cap", "1000"],
  request: ["--recovery", "0s", "--per", "request"],
};
export const KINDS = Object.keys(SERVICE_FLAGS);

/** Counts every request at the model, and not only those of subagents. */
export const everything = () => true;

/** A step that runs a shell command. */
export const shell = (command = "true") => ({ calls: [{ shell: command }] });

/** The path of a plugin that stands in for somebody else's. */
export const otherPlugin = (name) => fileURLToPath(new URL(`plugins/${name}`, import.meta.url));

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
        for (const per of KINDS) servers[per] = await startCapsvc(["--redis", servers.redis.url, "--prefix", per, ...SERVICE_FLAGS[per]]);
      });
      after(() => Promise.all(["opencode", ...KINDS, "redis"].map((name) => servers[name]?.stop())));
      define((t, setting) => setupTest(servers, t, setting), line);
    });
  }
}

/** `flags` gives the test a capsvc of its own. */
async function setupTest(servers, t, { cap, per = "subagent", flags, token } = {}) {
  const { line } = servers;
  const cleanups = [];
  t.after(async () => {
    for (const cleanup of cleanups.reverse()) await cleanup();
  });
  const owned = (server) => (cleanups.push(() => server.stop()), server);
  const model = owned(await startModel());
  const startService = async (args, port) => owned(await startCapsvc([...SERVICE_FLAGS[per], ...args], { port }));
  const capsvc = flags ? await startService(["--redis", servers.redis.url, "--prefix", crypto.randomUUID(), ...flags]) : servers[per];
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
    /** What the plugin has logged since the project was opened. */
    const notices = () => server.log().slice(logStart).match(/(?<=message=")capsvc: .*/g) ?? [];
    const create = async (fields) => {
      sessions.push(await api.create({ title: "a test", ...fields }));
      return sessions.at(-1);
    };
    return {
      ...api,
      directory,
      create,
      rewrite,
      notices,
      /** Waits for a notice, and gives it. */
      noticeLike: (pattern) => until(() => notices().find((notice) => pattern.test(notice)), `a notice like ${pattern}`),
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
    opencode: async (env, home) => owned(await startOpencode(line, env, home)),
    /** Makes each job's first request wait for `after`. */
    hold: (names, after) => names.forEach((job) => model.script(job, { after })),
    /** Waits for a job's nth request, and gives it. */
    request: (job, n = 1, ms = undefined) => until(() => model.of(job)[n - 1], `request ${n} of ${job}`, ms),
    /** Waits until exactly `n` subagents' requests are in flight. */
    running: (n) => until(() => model.running().length === n, `${n} requests in flight`),
  };
}
