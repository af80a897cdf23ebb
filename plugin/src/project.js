// One project directory. It outlives the plugin instances that opencode swaps in and out.
import { basename } from "node:path";
import { Greeter } from "./greeter.js";
import { Notices } from "./notices.js";
import { readSettings } from "./options.js";
import { TitleMarks } from "./titles.js";
import { Waits } from "./waits.js";

/** @import { Level, Notice } from "./banner.js" */
/** @import { Environment, Settings } from "./options.js" */
/** @import { Service } from "./service.js" */
/** @import { TIMES } from "./times.js" */

/**
 * What the core needs from a plugin instance.
 * @typedef {object} Host
 * @property {string} directory
 * @property {unknown} options
 * @property {(session: string) => Promise<SessionInfo | undefined>} lookUp
 * @property {(text: string) => Promise<SessionInfo[]>} findSessions The project's sessions with this text in their titles.
 * @property {(session: string) => Promise<Environment | undefined>} [environment] That of a main session's client, if it is not the process's.
 * @property {(session: string) => Promise<unknown>} stop
 * @property {(session: string, title: string) => Promise<unknown>} retitle
 * @property {(level: Level, message: string) => Promise<unknown>} log
 * @property {(line: string) => Promise<unknown>} print Writes to standard error, if opencode is headless.
 * @property {(notices: Notice[]) => Promise<unknown>} draw Replaces what the terminal UI shows of the plugin.
 *
 * @typedef {{id: string, parentID?: string, title?: string}} SessionInfo
 */

export class Project {
  /** How many plugin instances serve it now. */
  instances = 0;
  /** That of the instance in charge. @type {Greeter | undefined} */
  greeter;
  /** @type {WeakMap<Environment, Settings>} */
  #clientSettings = new WeakMap();
  #serviceFor;
  #titles;

  /**
   * @param {Host} host
   * @param {typeof TIMES} times
   * @param {(settings: Settings) => Service} serviceFor
   */
  constructor(host, times, serviceFor) {
    this.host = host;
    this.settings = readSettings(host.options, process.env);
    this.service = serviceFor(this.settings);
    this.#serviceFor = serviceFor;
    this.notices = new Notices(this, times.redrawMs);
    this.#titles = new TitleMarks(this, times.redrawMs);
    this.waits = new Waits(this.notices, this.#titles, times);
    this.#titles.sweep().catch(() => {});
  }

  /** Puts a new instance in charge, with its options. @param {Host} host */
  attach(host) {
    this.instances++;
    this.host = host;
    this.settings = readSettings(host.options, process.env);
    this.service = this.#serviceFor(this.settings);
    this.#clientSettings = new WeakMap();
    this.greeter = new Greeter(this.settings, this.notices);
  }

  /** Shows nothing more, and resolves once its sessions have their own titles back. */
  close() {
    this.notices.banner.close();
    return this.#titles.close();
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

  /** Throws if the options are unusable. @param {Settings} settings */
  checkSettings({ problem }) {
    if (!problem) return;
    this.notices.say("options", "error", problem);
    throw new Error(`capsvc: ${problem}`);
  }
}
