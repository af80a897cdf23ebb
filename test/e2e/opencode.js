// Drivers for the two real opencode binaries, offline and in a scratch home.
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { freePort, launch, until } from "../support/servers.js";

export const pluginDir = fileURLToPath(new URL("../../plugin", import.meta.url));

const binary = (name) => fileURLToPath(new URL(`../node_modules/${name}/bin/opencode.exe`, import.meta.url));
const OFF = "AUTOUPDATE MODELS_FETCH FREE_MODELS DEFAULT_PLUGINS LSP_DOWNLOAD CLAUDE_CODE EXTERNAL_SKILLS EMBEDDED_WEB_UI FFF";
export const PASSWORD = "for-tests";

const scratch = mkdtempSync(join(tmpdir(), "capsvc-e2e-"));
// An agent's own children may outlive it and write here meanwhile. What they leave is no reason to fail.
process.on("exit", () => spawnSync("rm", ["-rf", scratch]));
export const scratchDir = (name) => mkdtempSync(join(scratch, `${name}-`));

/** Each line's binary, and its server's API in common words. `call` is bound to a project. */
const allLines = [
  {
    name: "1.19",
    bin: binary("opencode-ai"),
    standalone: [],
    config: { subagent_depth: 3 },
    api: (call) => ({
      create: async (fields) => (await call("POST", "/session", fields)).id,
      prompt: (id, text) => call("POST", `/session/${id}/prompt_async`, { parts: [{ type: "text", text }] }),
      // The answer comes only when the command has ended, and is an error if it was stopped.
      command: (id, command, text) => void call("POST", `/session/${id}/command`, { command, arguments: text }).catch(() => {}),
      compact: (id, providerID) => call("POST", `/session/${id}/summarize`, { providerID, modelID: "m" }),
      abort: (id) => call("POST", `/session/${id}/abort`),
      title: async (id) => (await call("GET", `/session/${id}`)).title,
      promote: (id) => call("POST", `/experimental/session/${id}/background`),
      busy: async () => Object.keys(await call("GET", "/session/status")),
      permissions: (id) => call("GET", "/permission").then((all) => all.filter((asked) => asked.sessionID === id)),
      allow: (asked) => call("POST", `/permission/${asked.id}/reply`, { reply: "once" }),
    }),
  },
  {
    name: "2.x",
    bin: binary("@opencode/cli"),
    standalone: ["--standalone"],
    config: { experimental: { subagent_depth: 3 } },
    api: (call, directory) => ({
      create: async (fields) =>
        (await call("POST", "/api/session", fields.parentID ? fields : { ...fields, location: { directory } })).data.id,
      prompt: (id, text) => call("POST", `/api/session/${id}/prompt`, { text }),
      command: (id, name, text) => void call("POST", `/api/session/${id}/command`, { name, text }).catch(() => {}),
      compact: (id) => call("POST", `/api/session/${id}/compact`, {}),
      abort: (id) => call("POST", `/api/session/${id}/interrupt`),
      title: async (id) => (await call("GET", `/api/session/${id}`)).data.title,
      reload: () => call("POST", "/api/location/reload"),
      children: async (id) => (await call("GET", `/api/session?parentID=${id}`)).data.map((child) => child.id),
      promote: (id) => call("POST", `/api/session/${id}/background`),
      busy: async () => Object.keys((await call("GET", "/api/session/active")).data),
      permissions: async (id) => (await call("GET", `/api/session/${id}/permission`)).data,
      allow: (asked) => call("POST", `/api/session/${asked.sessionID}/permission/${asked.id}/reply`, { decision: "once" }),
    }),
  },
];

/** OPENCODE_LINE=1 or 2 picks one line. */
export const lines = allLines.filter((line) => line.name.startsWith(process.env.OPENCODE_LINE ?? ""));

/** Makes a scratch home. Gives the environment that uses it, and a reader of opencode's log. */
export function makeHome(extra = {}) {
  const home = scratchDir("home");
  // Without these, 1.19 first tries to install a package from the network.
  const config = join(home, ".config/opencode");
  mkdirSync(join(config, "node_modules"), { recursive: true });
  writeFileSync(join(config, "package-lock.json"), '{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}');
  // It would also download ripgrep. This one finds nothing, which is right for an empty project.
  const bin = join(home, "bin");
  mkdirSync(bin);
  writeFileSync(join(bin, "rg"), "#!/bin/sh\nexit 1\n", { mode: 0o755 });
  const logs = join(home, ".local/share/opencode/log");
  mkdirSync(logs, { recursive: true });
  const env = {
    PATH: `${bin}:${process.env.PATH}`,
    HOME: home,
    TMPDIR: home,
    ...Object.fromEntries(OFF.split(" ").map((feature) => [`OPENCODE_DISABLE_${feature}`, "1"])),
    OPENCODE_EXPERIMENTAL_DISABLE_FILEWATCHER: "1",
    OPENCODE_EXPERIMENTAL_BACKGROUND_SUBAGENTS: "true",
    npm_config_audit: "false",
    ...extra,
  };
  const logFiles = () => readdirSync(logs).filter((name) => name.endsWith(".log")); // 2.x briefly has a folder there too
  return { env, log: () => logFiles().map((name) => readFileSync(join(logs, name), "utf8")).join("") };
}

/**
 * Starts `opencode run`. `exited` gives its exit code and output, and `stderr()` what that has had so far. `under` is a command to put in
 * front of it. Given a `home`, 2.x uses that home's background server, unless `standalone` is set.
 */
export function runOpencode(line, directory, prompt, extraEnv, { under = [], home: sharedHome, standalone = !sharedHome } = {}) {
  const home = sharedHome ?? makeHome();
  const [program, ...args] = [...under, line.bin, "run", ...(standalone ? line.standalone : []), "--title", "a test", prompt];
  const env = { ...home.env, PWD: directory, ...extraEnv };
  const { child, stop } = launch(program, args, { env, cwd: directory, stdio: ["ignore", "pipe", "pipe"] });
  let stderr = "";
  child.stderr.setEncoding("utf8").on("data", (chunk) => (stderr += chunk));
  const exited = Promise.all([once(child, "close"), text(child.stdout)]).then(([[code], stdout]) => ({ code, output: stdout + stderr }));
  return { log: home.log, stderr: () => stderr, stop, exited };
}

/** Starts `opencode serve`. `open(directory)` gives the API for a project. */
export async function startOpencode(line, extraEnv, home = makeHome()) {
  const env = { ...home.env, OPENCODE_PASSWORD: PASSWORD, OPENCODE_SERVER_PASSWORD: PASSWORD, ...extraEnv };
  const port = await freePort();
  const args = ["serve", "--hostname", "127.0.0.1", "--port", String(port)];
  const server = launch(line.bin, args, { env, cwd: env.HOME, stdio: ["ignore", "pipe", "pipe"] });
  let output = "";
  for (const stream of [server.child.stdout, server.child.stderr]) stream.on("data", (chunk) => (output += chunk));
  const open = (directory) =>
    line.api(async (method, path, body) => {
      const response = await fetch(`http://127.0.0.1:${port}${path}`, {
        method,
        headers: {
          authorization: `Basic ${btoa(`opencode:${PASSWORD}`)}`,
          "content-type": "application/json",
          "x-opencode-directory": directory,
        },
        body: body && JSON.stringify(body),
      });
      const answer = await response.text();
      if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${answer}`);
      return answer && JSON.parse(answer);
    }, directory);
  await until(() => output.includes("listening"), "opencode to listen");
  await until(() => open(home.env.HOME).busy().catch(() => false), "opencode to answer");
  return { ...server, open, home, log: home.log, url: `http://127.0.0.1:${port}` };
}

/** Writes a project's opencode.json. The first provider is the default, and `pinned` uses the last. */
export function configure(directory, line, { model, providers, plugin, otherPlugin, apiKey = "provider-key-for-tests", permission = {} }) {
  const provider = (name) => ({
    npm: "@ai-sdk/openai-compatible",
    models: { m: {} },
    options: { baseURL: `${model.url}/${name}/v1`, apiKey },
  });
  const agent = (name) => ({
    mode: "subagent",
    description: "works",
    model: name && `${name}/m`,
    permission: { task: "allow" },
  });
  const config = {
    model: `${providers[0]}/m`,
    enabled_providers: providers,
    provider: Object.fromEntries(providers.map((name) => [name, provider(name)])),
    agent: { worker: agent(), first: agent(providers[0]), pinned: agent(providers.at(-1)) },
    command: {
      sub: { template: "$ARGUMENTS", agent: "worker", subtask: true },
      lost: { template: "$ARGUMENTS", agent: "nobody", subtask: true },
    },
    permission,
    share: "disabled",
    autoupdate: false,
    snapshot: false,
    lsp: false,
    formatter: false,
    plugin: plugin && [plugin, otherPlugin].filter(Boolean),
    ...line.config,
  };
  writeFileSync(join(directory, "opencode.json"), JSON.stringify(config));
}
