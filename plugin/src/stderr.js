// Gets a line onto the standard error of a headless opencode, and never into a terminal UI.
import { constants, write } from "node:fs";
import { readFile, stat, writeFile } from "node:fs/promises";
import { promisify } from "node:util";
import { isMainThread } from "node:worker_threads";

/** Writes to this process's own. @param {string} line */
export async function printHere(line) {
  // 1.19's full terminal UI runs plugins in a worker.
  if (!isMainThread) return;
  // Its small one, `--mini`, has the terminal in raw mode. It draws no toasts, but puts standard output above its prompt.
  if (process.stdin.isRaw) process.stdout.write(`\n${line}\n`);
  else await promisify(write)(2, `${line}\n`);
}

/**
 * 2.x's `opencode run --standalone` runs plugins in a child process, whose standard error it
 * discards. On Linux the child can open its parent's.
 * @param {string} line
 */
export async function printInRun(line) {
  const path = await parentStderr().catch(() => undefined);
  if (path) await writeFile(path, `${line}\n`, { flag: constants.O_WRONLY | constants.O_NONBLOCK | constants.O_NOCTTY });
  else await printHere(line);
}

async function parentStderr() {
  if (!process.argv.includes("--stdio")) return undefined;
  const parent = `/proc/${process.ppid}`;
  const [, command] = (await readFile(`${parent}/cmdline`, "utf8")).split("\0");
  if (command !== "run") return undefined;
  // A file that is opened again has a position of its own, and the two writers would overwrite each other.
  const kind = await stat(`${parent}/fd/2`);
  return kind.isFIFO() || kind.isCharacterDevice() ? `${parent}/fd/2` : undefined;
}
