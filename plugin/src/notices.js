// Tells the user of one project what happens: in opencode's log, on standard error, and in the banner.
import { Banner } from "./banner.js";

/** @import { Level, Notice } from "./banner.js" */
/** @import { Project } from "./project.js" */

/** How long the notice of an event stays in view. */
const NOTICE_MS = 15_000;

// No call to opencode is awaited here: 1.19 answers one that is made during start-up only after it.
export class Notices {
  /** When each topic may come up again. @type {Map<string, number>} */
  #quietUntil = new Map();
  #project;

  /**
   * @param {Project} project
   * @param {number} redrawMs
   */
  constructor(project, redrawMs) {
    this.#project = project;
    this.banner = new Banner((notices) => void project.host.draw(notices).catch(() => {}), redrawMs);
  }

  /** Writes to opencode's log alone. @param {Notice} notice */
  log({ level, message }) {
    this.#project.host.log(level, `capsvc: ${message}`).catch(() => {});
  }

  /**
   * Writes to the log and to standard error, unless the topic is recent. Says whether it did.
   * @param {string} topic
   * @param {Notice} notice
   * @param {number} quietMs
   */
  write(topic, notice, quietMs) {
    const now = performance.now();
    if (now < (this.#quietUntil.get(topic) ?? 0)) return false;
    this.#quietUntil.set(topic, now + quietMs);
    this.log(notice);
    this.#project.host.print(`capsvc: ${notice.message}`).catch(() => {});
    return true;
  }

  /**
   * Puts a notice in the banner for a while.
   * @param {string} topic
   * @param {Notice} notice
   */
  show(topic, notice) {
    this.banner.put(topic, notice, NOTICE_MS);
  }

  /**
   * Writes and shows a message, unless its topic is recent.
   * @param {string} topic
   * @param {Level} level
   * @param {string} message
   */
  say(topic, level, message, quietMs = NOTICE_MS) {
    if (this.write(topic, { level, message }, quietMs)) this.show(topic, { level, message });
  }
}
