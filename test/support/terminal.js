// A real terminal, by way of tmux.
import { execFileSync, spawnSync } from "node:child_process";
import { join } from "node:path";
import { until } from "./servers.js";

export const noTmux = spawnSync("tmux", ["-V"]).error && "no tmux";

/** Runs a command in a terminal of its own until the test ends. `env` is its whole environment, and needs a scratch HOME. */
export function openTerminal(t, command, { env, cwd = env.HOME }) {
  const tmux = (...args) => execFileSync("tmux", ["-S", join(env.HOME, "tmux"), ...args], { env: { ...env, LANG: "C.UTF-8" }, encoding: "utf8" });
  // With "env" in front, tmux does not hand a command of one word to a shell.
  const session = tmux("new-session", "-d", "-P", "-F", "#{pane_pid}", "-x", "140", "-y", "50", "-c", cwd, "env", ...command).trim();
  // Closing the terminal would only hang up on the programs, which then go on saving to their
  // home while it is being removed. tmux ends when they have.
  t.after(() => spawnSync("pkill", ["-KILL", "-s", session]));
  const screen = () => tmux("capture-pane", "-p");
  return {
    screen,
    shows: (pattern, ms) => until(() => pattern.test(screen()), `${pattern} on screen`, ms),
    type: (keys) => tmux("send-keys", keys),
  };
}
