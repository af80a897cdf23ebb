// The plugin's core with a stand-in for opencode, against a real capsvc.
import { Gate } from "../../plugin/src/gate.js";
import { startCapsvc, until } from "../support/servers.js";
import { createPool } from "./pool.js";
import { startProxy } from "./proxy.js";

/**
 * Sessions are named by their path: "main/a" is a child of "main".
 * The core reaches capsvc through `proxy` unless `direct` is set, and `times` shortens its delays.
 */
export async function setup(t, { cap = 1, per, direct, flags = [], token, options, times, titles = {}, meddleInPolls, host: overrides } = {}) {
  const capsvc = await startCapsvc(["--recovery", "0s", ...(per ? ["--per", per] : ["--user-cap", "1000"]), ...flags]);
  const gate = new Gate({ exitMs: 200, ...times });
  t.after(async () => {
    await gate.close(project);
    await capsvc.stop();
  });
  const pool = await createPool(capsvc.url, cap, token);
  const proxy = Object.assign(await startProxy(t, capsvc.url), { meddleInPolls });
  const [printed, drawings, logs, stopped, started] = [[], [], [], [], []];
  const host = {
    directory: "/home/someone/shop",
    options: { url: (direct ? capsvc : proxy).url, ...options },
    lookUp: async (id) => ({ id, parentID: id.includes("/") ? id.slice(0, id.lastIndexOf("/")) : undefined, title: titles[id] }),
    findSessions: async () => Object.entries(titles).map(([id, title]) => ({ id, title })),
    retitle: async (id, title) => (titles[id] = title),
    stop: async (id) => stopped.push(id),
    log: async (level, message) => logs.push(message),
    print: async (line) => printed.push(line.replace("capsvc: ", "")),
    draw: async (notices) => drawings.push(notices.map(({ message }) => message).join("\n")),
    ...overrides,
  };
  const project = gate.open(host);

  /** Brings a model request to the gate. `started` lists the ones let through. */
  const ask = (session, request) => {
    const admitted = gate.admit(project, { session, provider: pool.name, model: "m", agent: "worker", ...request });
    admitted.then(() => started.push(session), () => {});
    return admitted;
  };

  /** Ends each of the next `count` requests' sessions as soon as it starts. */
  const drain = async (from, count) => {
    for (let i = from; i < from + count; i++) gate.end(await until(() => started[i], `start number ${i + 1}`));
  };
  return { capsvc, pool, proxy, gate, host, project, ask, drain, printed, drawings, titles, logs, stopped, started };
}

/** Gives "main/1" to "main/N". */
export const children = (n) => Array.from({ length: n }, (_, i) => `main/${i + 1}`);
