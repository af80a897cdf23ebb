// Drivers for the real Claude Code and Codex: outbound features off, a scratch home, an
// otherwise empty environment, and a made-up key.
import { once } from "node:events";
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { scratchDir } from "../e2e/opencode.js";
import { launch } from "../support/servers.js";

const modules = fileURLToPath(new URL("../node_modules", import.meta.url));
const platform = `${process.platform}-${process.arch}`;
const codexBuilds = join(modules, `@openai/codex-${platform}/vendor`);

function write(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}

/** Each `prepare` sets an agent up to call `baseURL` directly, and gives its variables. */
export const claude = {
  name: "claude",
  command: (prompt) => [join(modules, `@anthropic-ai/claude-code-${platform}/claude`), "-p", prompt, "--allowedTools", "Agent"],
  prepare(home, baseURL, key) {
    write(join(home, ".claude/settings.json"), JSON.stringify({ env: { ANTHROPIC_BASE_URL: baseURL } }));
    const off = ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER", "DISABLE_ERROR_REPORTING"];
    return { ANTHROPIC_BASE_URL: baseURL, ANTHROPIC_API_KEY: key, ...Object.fromEntries(off.map((name) => [name, "1"])) };
  },
};

const CODEX_OFFLINE = `check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = { plugins = false, apps = false }
`;

export const codex = {
  name: "codex",
  // A -c of the user's own must not displace the proxy's.
  command: (prompt) => [join(codexBuilds, readdirSync(codexBuilds)[0], "bin/codex"), "exec", "--skip-git-repo-check", "-c", "hide_agent_reasoning=true", prompt],
  prepare(home, baseURL, key) {
    const provider = `model_provider = "own"\n[model_providers.own]\nname = "own"\nbase_url = "${baseURL}/v1"\nenv_key = "OWN_KEY"\nwire_api = "responses"\n`;
    write(join(home, ".codex/config.toml"), CODEX_OFFLINE + provider);
    return { OWN_KEY: key };
  },
};

/** On its built-in provider, Codex tries a WebSocket first. */
export const builtInCodex = {
  ...codex,
  prepare(home, baseURL, key) {
    write(join(home, ".codex/config.toml"), `${CODEX_OFFLINE}openai_base_url = "${baseURL}/v1"\n`);
    return { CODEX_API_KEY: key };
  },
};

/** Makes a scratch home for an agent, and gives the whole environment that uses it. */
export function environment(agent, baseURL, key = "sk-made-up") {
  const home = scratchDir(agent.name);
  return { PATH: "/usr/bin:/bin", HOME: home, TMPDIR: scratchDir("tmp"), ...agent.prepare(home, baseURL, key) };
}

/** Starts an agent, with `under` in front of its command. `exited` gives its exit code and output. */
export function runAgent(agent, prompt, { baseURL, key, under = [] }) {
  const env = environment(agent, baseURL, key);
  const [program, ...args] = [...under, ...agent.command(prompt)];
  const { child, stop } = launch(program, args, { env, cwd: env.HOME, stdio: ["ignore", "pipe", "pipe"] });
  const ends = Promise.all([once(child, "exit"), text(child.stdout), text(child.stderr)]);
  return { stop, exited: ends.then(([[code], ...output]) => ({ code, output: output.join("") })) };
}
