// Turns the plugin's options and their environment variables into settings.
import { readFileSync } from "node:fs";
import { homedir, hostname, userInfo } from "node:os";
import { join } from "node:path";

/**
 * @typedef {object} Settings
 * @property {string} url With no trailing slash. Empty when the cap is kept in this process.
 * @property {string} token
 * @property {number | undefined} max
 * @property {string} user
 * @property {Map<string, string | false>} pools By provider id, in lower case.
 * @property {boolean} countAll
 * @property {number} idleMs
 * @property {boolean} fallBack Whether the in-process cap takes over in an outage.
 * @property {boolean} low Whether this is batch work, which goes after all other.
 * @property {Map<string, string>} within By pool, the ticket of the `capsvc run` that this work is part of.
 * @property {string} [problem] Why the options are unusable, and the fix. It quotes no value.
 * @property {string} [warning] What was ignored.
 *
 * @typedef {Record<string, string | undefined>} Environment
 */

const VARIABLES = {
  url: "CAPSVC_URL",
  token: "CAPSVC_TOKEN",
  max: "OPENCODE_SUBAGENT_MAX",
  user: "CAPSVC_USER",
  count: "CAPSVC_COUNT",
  idleSeconds: "CAPSVC_IDLE_SECONDS",
  whenUnreachable: "CAPSVC_WHEN_UNREACHABLE",
  priority: "CAPSVC_PRIORITY",
};
const NAMES = [...Object.keys(VARIABLES), "pools"];
/** `capsvc setup` adds this option for opencode's sake: 1.19 refuses to start if the file that it names is gone. */
const GUARD = "requires";
const LARGEST_CAP = 1_000_000;
const DAY_SECONDS = 86_400;

/**
 * Never throws: opencode would drop the plugin and run uncapped.
 * @param {unknown} given
 * @param {Environment} env
 * @returns {Settings}
 */
export function readSettings(given, env) {
  const options = isObject(given) ? given : {};
  /** @type {string[]} */
  const problems = [];
  /** An unset `{env:NAME}` arrives as "", so blank means unset. @param {keyof typeof VARIABLES} name */
  const text = (name) => asText(options[name]) || asText(env[VARIABLES[name]]);
  /** @param {keyof typeof VARIABLES} name @param {boolean} usable @param {string} fix */
  const check = (name, usable, fix) => usable || problems.push(`set ${name} (or ${VARIABLES[name]}) to ${fix}`);
  /** @param {keyof typeof VARIABLES} name @param {string} usual @param {string} other */
  const picksOther = (name, usual, other) => {
    const choice = text(name).toLowerCase() || usual;
    check(name, choice === usual || choice === other, `"${usual}" or "${other}"`);
    return choice === other;
  };

  if (!isObject(given ?? {})) problems.push("give the options as an object");
  for (const name of Object.keys(options).filter((name) => name !== GUARD && !NAMES.includes(name))) {
    problems.push(`remove ${JSON.stringify(name)} (the options are ${NAMES.join(", ")})`);
  }
  const url = baseURL(text("url"));
  check("url", Boolean(url) || !text("url"), "an address that starts with http:// or https:// and has no password or query");
  const token = text("token") || savedToken(url);
  check("token", /^[ -~]*$/.test(token), "the token alone, on one line");
  const idleSeconds = Number(text("idleSeconds") || 60);
  check("idleSeconds", idleSeconds > 0 && idleSeconds <= DAY_SECONDS, "a number of seconds above 0, up to a day");
  const pools = poolMap(options.pools ?? {});
  if (!pools) problems.push('make pools an object that maps each provider id to false or to a pool name with no "/"');
  const max = /^0*[1-9]\d*$/.test(text("max")) ? Math.min(Number(text("max")), LARGEST_CAP) : undefined;
  const countAll = picksOther("count", "subagents", "all");
  const fallBack = picksOther("whenUnreachable", "wait", "local");
  // `capsvc run` shares this variable, and may ask for "high". The plugin keeps that for a person's prompt.
  const low = text("priority").toLowerCase() !== "high" && picksOther("priority", "normal", "low");

  return {
    url,
    token,
    max,
    user: text("user") || `${login(env)}@${hostname()}`,
    pools: pools ?? new Map(),
    countAll,
    idleMs: idleSeconds * 1000,
    fallBack,
    low,
    within: new Map(new URLSearchParams(asText(env.CAPSVC_WITHIN))),
    problem: problems.length ? `the plugin's options in opencode.json are unusable: ${problems.join("; ")}` : undefined,
    warning: text("max") && !max ? `max (or ${VARIABLES.max}) is ignored: set it to a whole number from 1 up` : undefined,
  };
}

/**
 * The pool that a provider's requests are charged to, or false for none.
 * @param {Settings} settings
 * @param {string} provider
 */
export function poolOf(settings, provider) {
  const id = provider.toLowerCase();
  return settings.pools.get(id) ?? id.replaceAll("/", "-");
}

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** @param {unknown} value */
function asText(value) {
  return String(value ?? "").trim();
}

/** Gives "" for anything unusable. @param {string} text */
function baseURL(text) {
  if (!/^https?:\/\//i.test(text) || !URL.canParse(text)) return "";
  const url = new URL(text);
  return url.username || url.password || url.search ? "" : url.origin + url.pathname.replace(/\/+$/, "");
}

/**
 * The token that `capsvc setup` saved for this address. It serves an opencode that was started
 * with no CAPSVC_TOKEN, as the desktop app is. Without one, capsvc's refusal names the fix.
 * @param {string} url
 */
function savedToken(url) {
  try {
    const saved = JSON.parse(readFileSync(join(homedir(), ".capsvc", "opencode-tokens.json"), "utf8"));
    return asText(Object.entries(saved).find(([address]) => url && baseURL(address) === url)?.[1]);
  } catch {
    return "";
  }
}

/** Gives undefined for anything unusable. @param {unknown} given */
function poolMap(given) {
  if (!isObject(given)) return undefined;
  /** @type {Settings["pools"]} */
  const pools = new Map();
  for (const [provider, pool] of Object.entries(given)) {
    const name = asText(pool).toLowerCase();
    if (pool !== false && (typeof pool !== "string" || !name || name.includes("/"))) return undefined;
    pools.set(provider.trim().toLowerCase(), name !== "false" && name);
  }
  return pools;
}

/** @param {Environment} env */
function login(env) {
  try {
    return userInfo().username;
  } catch {
    return env.USER || "unknown"; // A container's user may have no passwd entry.
  }
}
