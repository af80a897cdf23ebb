// This copy of the plugin, running in one project beside any others.
import manifest from "../package.json" with { type: "json" };
import { copies, isFor, optionsFor } from "./copies.js";
import { includeFirstRelease } from "./first-release.js";
import { BUILD, shared } from "./shared.js";

/** @import { Copy } from "./copies.js" */
/** @import { Gate } from "./gate.js" */
/** @import { Project } from "./project.js" */

/** The headers of the requests that some copy has taken. opencode hands every plugin the same object. */
const taken = shared("taken requests", () => new WeakSet());

export class Instance {
  #gate;
  #project;
  #host;

  /**
   * @param {Gate} gate
   * @param {Project} project One that this instance has just opened.
   */
  constructor(gate, project, finishing = false) {
    this.#gate = gate;
    this.#project = project;
    this.#host = project.host;
    const { directory, options } = project.host;
    /** @type {Copy} */
    this.copy = { directory, options, finishing, build: BUILD, version: manifest.version, sessions: () => gate.sessionsIn(project) };
    copies.add(this.copy);
    includeFirstRelease();
  }

  /**
   * Whether this instance must bring a request to its gate. Of all those that ask, one gets true.
   * @param {string} session
   * @param {object} headers
   */
  async takes(session, headers) {
    const ours = await isFor(this.copy, session, () => this.#gate.sessions.parentOf(session, this.#host));
    if (!ours || taken.has(headers)) return false;
    taken.add(headers);
    this.#followOptions();
    return true;
  }

  leave() {
    copies.delete(this.copy);
  }

  /** Since this instance opened the project, a later entry may have come or gone. */
  #followOptions() {
    const options = optionsFor(this.copy);
    if (options === this.#project.host.options || !copies.has(this.copy)) return;
    // Opening it once more applies the options. Closing that leaves the project to its instances.
    void this.#gate.close(this.#gate.open({ ...this.#host, options }));
  }
}
