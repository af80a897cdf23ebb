// The projects that this process has open, and the services that they use.
import { Project } from "./project.js";
import { Service } from "./service.js";

/** @import { Settings } from "./options.js" */
/** @import { Host } from "./project.js" */
/** @import { TIMES } from "./times.js" */

export class Projects {
  /** By directory. @type {Map<string, Project>} */
  #projects = new Map();
  /** By url and token. @type {Map<string, Service>} */
  #services = new Map();
  #times;
  #onPerChange;

  /**
   * @param {typeof TIMES} times
   * @param {() => void} onPerChange Called when a pool in use becomes the other kind.
   */
  constructor(times, onPerChange) {
    this.#times = times;
    this.#onPerChange = onPerChange;
    setInterval(() => this.#inUse().forEach((service) => service.poll()), times.pollMs).unref();
  }

  /** Puts a plugin instance in charge of its directory's project. @param {Host} host */
  open(host) {
    const inUse = this.#inUse();
    const project = this.#projects.get(host.directory) ?? new Project(host, this.#times, (settings) => this.#serviceFor(settings));
    this.#projects.set(host.directory, project);
    project.attach(host);
    if (!inUse.has(project.service)) project.service.start(this.#times.awayMs);
    return project;
  }

  /** Forgets a project that no instance serves, and says whether it did. @param {Project} project */
  close(project) {
    const { directory } = project.host;
    return project.instances === 0 && this.#projects.get(directory) === project && this.#projects.delete(directory);
  }

  #inUse() {
    return new Set([...this.#projects.values()].map(({ service }) => service));
  }

  /** @param {Settings} settings */
  #serviceFor(settings) {
    const key = `${settings.url} ${settings.token}`;
    const service = this.#services.get(key) ?? new Service(settings, this.#onPerChange);
    this.#services.set(key, service);
    return service;
  }
}
