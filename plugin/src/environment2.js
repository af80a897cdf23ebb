// Reads the environment of the client behind a session in opencode 2.x.
//
// Without --standalone, plugins run in a background server, which has the environment of whichever
// client started it. Each client sends its own for its session's shell commands, and a plugin sees
// that only in the hook that runs before such a command. So this asks the shell tool for a command
// that is only a comment, and cancels it in that hook: before any permission is asked for, and
// before any process starts.
import { randomUUID } from "node:crypto";

/** @import { Context } from "./opencode2.js" */
/** @import { Environment } from "./options.js" */

/**
 * Gives a function that reads a session's environment, or undefined if it cannot.
 * @param {Context} context
 * @returns {(sessionID: string) => Promise<Environment | undefined>}
 */
export function environmentReader(context) {
  /** By the id in the command. @type {Map<string, Environment | undefined>} */
  const found = new Map();
  // Nothing here may throw into setup, or opencode would drop the plugin and run uncapped.
  const hooked = context.shell?.hook("create.before", ({ command, env }) => {
    const id = [...found.keys()].find((id) => command.includes(id));
    if (!id) return;
    found.set(id, { CAPSVC_PRIORITY: env.CAPSVC_PRIORITY, CAPSVC_WITHIN: env.CAPSVC_WITHIN });
    throw new Error("capsvc only reads the environment");
  });
  return async (sessionID) => {
    if (!hooked) return undefined;
    await hooked;
    const shell = (await context.tool.list()).find(({ name }) => name === "shell");
    const id = randomUUID();
    found.set(id, undefined);
    await shell?.execute({ command: `# capsvc ${id}` }, { sessionID, progress: async () => {} }).catch(() => {});
    const environment = found.get(id);
    found.delete(id);
    return environment;
  };
}
