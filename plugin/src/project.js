// One project directory. It outlives the plugin instances that opencode swaps in and out.
import { basename } from "node:path";
import { Notices } from "./notices.js";
import { readSettings } from "./options.js";
import { greeting } from "./wording.js";

/** @import { NoticeDelays } from "./notices.js" */
/** @import { Level } from "./toast.js" */

/**
 * What the core needs from a plugin instance.
 * @typedef {object} Host
 * @property {string} directory
 * @property {unknown} options
 * @property {(session: string) => Promise<{id?: string, parentID?: string} | undefined>} lookUp
 * @property {(session: string) => Promise<unknown>} stop
 * @property {(level: Level, message: string) => Promise<unknown>} log
 * @property {(level: Level, message: string) => Promise<unknown>} toast
 */

export class Project {
  /** How many plugin instances serve it now. */
  instances = 0;

  /**
   * @param {Host} host
   * @param {NoticeDelays} delays
   */
  constructor(host, delays) {
    this.host = host;
    this.settings = readSettings(host.options, process.env);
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
    const { problem, warning } = this.settings;
    this.#log(problem ? "error" : "info", problem ?? greeting(this.settings));
    if (warning) this.#log("warn", warning);
  }

  /** @param {string} agent */
  label(agent) {
    return `${basename(this.host.directory)}: ${agent}`;
  }

  /** Throws if the options are unusable. No terminal listens at start-up, so this tells the user too. */
  checkSettings() {
    const { problem, warning } = this.settings;
    if (warning) this.notices.say(warning, "warn", warning, Infinity);
    if (!problem) return;
    this.notices.say("options", "error", problem);
    throw new Error(`capsvc: ${problem}`);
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
