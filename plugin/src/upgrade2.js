// opencode 2.x swaps an upgraded plugin in while subagents run. The copy that it has closed still has their
// tickets, but no hooks or events. So the new copy runs the old one again, beside itself, to finish that work.
import { copiesIn } from "./copies.js";
import { finishFirstRelease } from "./first-release.js";
import { BUILD, shared } from "./shared.js";

/** @import { Copy } from "./copies.js" */
/** @import { Context } from "./opencode2.js" */

/** @typedef {(context: Context) => Promise<(() => unknown) | undefined>} Resume Runs a copy again, and gives its cleanup. */

/** The copies that were closed with work under way. Other versions read this too. @type {Map<Copy, Resume>} */
const unfinished = shared("unfinished copies", () => new Map());

/**
 * Offers a closed copy's work to whichever copy comes next.
 * @param {Copy} copy
 * @param {Resume} resume
 */
export function leaveUnfinished(copy, resume) {
  unfinished.set(copy, resume);
  for (const closed of unfinished.keys()) if (!closed.sessions().length) unfinished.delete(closed);
}

/**
 * Resumes each other build that has work in this project. Gives the function that closes them again.
 * @param {Context} context
 */
export function resumeUnfinished(context) {
  const { directory } = context.location;
  const cleanups = [finishFirstRelease(context)];
  for (const [copy, resume] of unfinished) {
    if (copy.directory !== directory) continue;
    unfinished.delete(copy);
    const running = copy.build === BUILD || copiesIn(directory).some(({ build }) => build === copy.build);
    if (!running && copy.sessions().length) cleanups.push(resume(context));
  }
  // A fault in the old code must not take this copy down with it.
  const started = cleanups.map((cleanup) => cleanup.catch(() => undefined));
  return () => Promise.all(started.map(async (cleanup) => (await cleanup)?.()));
}
