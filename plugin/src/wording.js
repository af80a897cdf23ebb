// The texts that the user sees.
import { isRefusal, oneLine } from "./call.js";
import { DEFAULT_MAX } from "./local.js";

/** @import { Failure } from "./call.js" */
/** @import { Settings } from "./options.js" */
/** @import { Loss, Ticket } from "./ticket.js" */

/**
 * @param {string} url
 * @param {string} user The name that capsvc knows the user by.
 */
export function active(url, user) {
  return `active: sharing slots through ${url} as ${oneLine(String(user), 128)}`;
}

/** @param {Settings} settings */
export function activeAlone({ max = DEFAULT_MAX }) {
  return `active with no url: at most ${max} at once in this process, over all providers`;
}

/**
 * @param {Settings} settings
 * @param {Failure} failure That of a poll.
 */
export function notActive({ url, token, fallBack, countAll }, failure) {
  if (!isRefusal(failure)) {
    const subagents = fallBack ? "go on under this process's own cap" : "wait";
    return `not active: no answer from ${url} (${failure.detail}). Until it answers, main sessions are not counted, and subagents ${subagents}.`;
  }
  const cause = failure.kind === "token" && !token ? "the service needs a token. Set the plugin's token (or CAPSVC_TOKEN)" : lost(failure);
  return `not active: ${cause} (${url}: ${failure.detail}). Until then, ${countAll ? "requests" : "main sessions are not counted, and subagents"} fail.`;
}

/**
 * @param {Ticket} ticket
 * @param {number} others How many more wait in the same project.
 */
export function waiting({ pool, failure, status }, others) {
  const why = failure?.detail ?? `${ordinal(status?.position ?? 1)} in line, ${oneLine(String(status?.why ?? status?.reason), 300)}`;
  return `waiting for ${pool.name}: ${why}${others ? ` (and ${others} more here)` : ""}`;
}

/** Short enough to stand before a session's title. @param {Ticket} ticket */
export function waitingInBrief({ pool, cutOff, status }) {
  if (cutOff) return "no answer, waiting";
  return `${status ? `${ordinal(status.position ?? 1)} in line` : "waiting"} for ${oneLine(pool.name, 128)}`;
}

/** @param {Ticket} ticket */
export function unreachable({ settings, pool, failure }) {
  const who = pool.per === "request" ? "Main sessions go on, as do as many requests as had slots. Other subagents" : "New subagents";
  const next = settings.fallBack ? "go on under this process's own cap after 15 s" : "wait for it, for up to 5 minutes";
  return `no answer from ${settings.url} (${failure?.detail}). ${who} ${next}.`;
}

// opencode 1.19 retries an error that sounds transient or has digits like a 5xx in it,
// such as a port. So these are fixed texts, and the details go in a notice.
const LOSSES = {
  outage: 'the service cannot be reached. Start it, correct the plugin\'s url, or set whenUnreachable to "local"',
  token: "the service refused the token. Set the plugin's token (or CAPSVC_TOKEN) to one that it accepts",
  request: "the service refused the request. Check the plugin's url and its other options",
  evicted: "an administrator evicted this work from its pool, so it was stopped",
  cancelled: "this work's ticket was cancelled at the service",
};

/** @param {Loss} loss */
export function lost({ kind }) {
  return LOSSES[kind === "limit" ? "outage" : kind];
}

/**
 * @param {Ticket} ticket
 * @param {Loss} loss
 */
export function lostInDetail({ settings, pool, label }, loss) {
  return `${lost(loss)} (${loss.detail ? `${settings.url}: ${loss.detail}` : `${label}, pool ${pool.name}`})`;
}

/** @param {number} n */
function ordinal(n) {
  const teen = Math.floor(n / 10) % 10 === 1;
  return `${n}${(!teen && ["th", "st", "nd", "rd"][n % 10]) || "th"}`;
}
