// Marks the titles of main sessions while their work waits. opencode's desktop app and web UI draw
// no notices, and of a subagent they show only the tool call's input, which the model reads too.
//
// A mark is known by its form. So taking it off needs no record, keeps a title that was changed
// meanwhile, and works after the process that made it was killed.

/** @import { Project } from "./project.js" */

const MARK = /^\[capsvc: [^\]]*\] /;

export class TitleMarks {
  /** The text of each session's mark. @type {Map<string, string>} */
  #wanted = new Map();
  /** Sessions whose titles may have a mark. @type {Set<string>} */
  #marked = new Set();
  /** Titles are written one at a time, so that a slow write cannot put a mark back. */
  #written = Promise.resolve();
  /** @type {NodeJS.Timeout | undefined} */
  #timer;
  #project;
  #redrawMs;

  /**
   * @param {Project} project
   * @param {number} redrawMs How often a mark may change.
   */
  constructor(project, redrawMs) {
    this.#project = project;
    this.#redrawMs = redrawMs;
  }

  /** Marks these sessions, and takes the mark off all others. @param {Map<string, string>} wanted */
  set(wanted) {
    const beginsOrEnds = !wanted.size !== !this.#wanted.size;
    this.#wanted = wanted;
    if (beginsOrEnds) void this.#update();
  }

  /** Takes off the marks that a killed process left. Those of a live one come back at its next update. */
  async sweep() {
    for (const { id, title } of await this.#project.host.findSessions("[capsvc: ")) if (MARK.test(title ?? "")) this.#marked.add(id);
    await this.#update();
  }

  /** Resolves once every title has been put back. */
  close() {
    this.#wanted = new Map();
    return this.#update();
  }

  #update() {
    clearTimeout(this.#timer);
    if (this.#wanted.size) this.#timer = setTimeout(() => this.#update(), this.#redrawMs).unref();
    return (this.#written = this.#written.then(async () => {
      // A session that cannot be read or written has been deleted, or is left to the next sweep.
      for (const session of new Set([...this.#marked, ...this.#wanted.keys()])) await this.#write(session).catch(() => {});
    }));
  }

  /** @param {string} session */
  async #write(session) {
    const { host } = this.#project;
    this.#marked.delete(session);
    const { title } = (await host.lookUp(session)) ?? {};
    // 2.x has no way back to having no title, and would drop the one that it is about to generate.
    if (!title) return;
    const text = this.#wanted.get(session);
    if (text) this.#marked.add(session);
    const changed = (text ? `[capsvc: ${text.replaceAll("]", ")")}] ` : "") + title.replace(MARK, "");
    if (changed !== title) await host.retitle(session, changed);
  }
}
