// One project directory. It outlives the plugin instances that opencode swaps in and out.
import { basename } from "node:path";
import { Notices } from "./notices.js";
import { readSettings } from "./options.js";
import { greeting, uncounted } from "./wording.js";

/** @import { NoticeDelays } from "./notices.js" */
/** @import { Environment, Settings } from "./options.js" */
/** @import { Service } from "./service.js" */
/** @import { Level } from "./toast.js" */

/**
 * What the core needs from a plugin instance.
 * @typedef {object} Host
 * @property {string} directory
 * @property {unknown} options
 * @property {(session: string) => Promise<{id?: string, parentID?: string} | undefined>} lookUp
 * @property {(session: string) => Promise<Environment | undefined>} [environment] That of a main session's client, if it is not the process's.
 * @property {(session: string) => Promise<unknown>} stop
 * @property {(level: Level, message: string) => Promise<unknown>} log
 * @property {(level: Level, message: string) => Promise<unknown>} toast
 */

export class Project {
  /** How many plugin instances serve it now. */
  instances = 0;
  /** @type {WeakMap<Environment, Settings>} */
  #clientSettings = new WeakMap();
  #serviceFor;

  /**
   * @param {Host} host
   * @param {NoticeDelays} delays
   * @param {(settings: Settings) => Service} serviceFor
   */
  constructor(host, delays, serviceFor) {
    this.host = host;
    this.settings = readSettings(host.options, process.env);
    this.service = serviceFor(this.settings);
    this.#serviceFor = serviceFor;
    this.notices = new Notices((level, message) => {
      this.#log(level, message);
      this.host.toast(level, message).catch(() => {});
    }, delays);
  }

  /** Puts a new instance in charge, with its options. @param {Host} host */
  attach(host) {
    this.instances++;
    this.host = host;
    this.settings = readSettings(host.options, process.env);
    this.service = this.#serviceFor(this.settings);
    this.#clientSettings = new WeakMap();
    const { problem, warning } = this.settings;
    this.#log(problem ? "error" : "info", problem ?? greeting(this.settings));
    if (warning) this.#log("warn", warning);
  }

  /** Its settings, with a client's own variables in place of the process's. @param {Environment} [environment] */
  settingsFor(environment) {
    if (!environment) return this.settings;
    const settings = this.#clientSettings.get(environment) ?? readSettings(this.host.options, { ...process.env, ...environment });
    this.#clientSettings.set(environment, settings);
    return settings;
  }

  /** @param {string} agent */
  label(agent) {
    return `${basename(this.host.directory)}: ${agent}`;
  }

  /** Throws if the options are unusable. Nobody sees start-up, so it shows a notice too. @param {Settings} settings */
  checkSettings({ problem, warning }) {
    if (warning) this.notices.say(warning, "warn", warning, Infinity);
    if (!problem) return;
    this.notices.say("options", "error", problem);
    throw new Error(`capsvc: ${problem}`);
  }

  /** Says, once, that main sessions go uncounted because capsvc refuses this process. */
  mentionRefusal() {
    const { refusal, url } = this.service;
    if (refusal) this.notices.say("refused", "error", uncounted(url, refusal), Infinity);
  }

  /**
   * Not awaited: a call to opencode 1.19 during start-up is answered only after it.
   * @param {Level} level
   * @param {string} message
   */
  #log(level, message) {
    this.host.log(level, `capsvc: ${message}`).catch(() => {});
  }
}
