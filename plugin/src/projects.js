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
  #onChange;

  /**
   * @param {typeof TIMES} times
   * @param {() => void} onChange Called when a pool may have become the other kind, or a name may mean another pool.
   */
  constructor(times, onChange) {
    this.#times = times;
    this.#onChange = onChange;
    setInterval(() => this.#pollAll(), times.pollMs).unref();
  }

  /** Puts a plugin instance in charge of its directory's project. @param {Host} host */
  open(host) {
    const inUse = new Set([...this.#projects.values()].map(({ service }) => service));
    const project = this.#projects.get(host.directory) ?? new Project(host, this.#times, (settings) => this.#serviceFor(settings));
    this.#projects.set(host.directory, project);
    project.attach(host);
    const polled = this.#poll([project]);
    if (!inUse.has(project.service)) project.service.setFirstPoll(polled, this.#times.awayMs);
    return project;
  }

  /** Forgets a project that no instance serves, and says whether it did. @param {Project} project */
  close(project) {
    const { directory } = project.host;
    return project.instances === 0 && this.#projects.get(directory) === project && this.#projects.delete(directory);
  }

  #pollAll() {
    /** @type {Map<string, Project[]>} */
    const byCaller = new Map();
    for (const project of this.#projects.values()) {
      const { url, token, user } = project.settings;
      const caller = JSON.stringify([url, token, user]);
      byCaller.set(caller, [...(byCaller.get(caller) ?? []), project]);
    }
    for (const projects of byCaller.values()) void this.#poll(projects);
  }

  /** @param {Project[]} projects They have the same service and user, so one call serves them all. */
  async #poll(projects) {
    const [{ service, settings }] = projects;
    if (!service.url) return;
    const greeters = projects.map(({ greeter }) => greeter);
    const reply = await service.poll(settings.user);
    // A project may have been closed meanwhile, or have been given other options.
    for (const { greeter } of this.#projects.values()) if (greeters.includes(greeter)) greeter?.notePoll(reply);
  }

  /** @param {Settings} settings */
  #serviceFor(settings) {
    const key = `${settings.url} ${settings.token}`;
    const service = this.#services.get(key) ?? new Service(settings, this.#onChange);
    this.#services.set(key, service);
    return service;
  }
}
