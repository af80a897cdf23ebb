// The notices that are in view in a project's terminal UIs.
//
// They are drawn again and again, and each drawing expires. So a terminal that opens late shows
// them too, and one whose server has died does not show them for ever.

/**
 * @typedef {"info" | "warn" | "error"} Level
 * @typedef {{level: Level, message: string}} Notice
 */

/** How long a terminal UI shows a drawing that no other replaces. */
export const DRAWING_MS = 8000;

/** The channel from opencode 2.x's server, which cannot draw, to tui.js. */
export const CHANNEL = { id: "capsvc", methods: {}, events: { banner: { schema: { type: "object" } } } };

export class Banner {
  /** By topic. @type {Map<string, Notice & {since?: number, until: number}>} */
  #notices = new Map();
  /** @type {NodeJS.Timeout | undefined} */
  #timer;
  #draw;
  #redrawMs;

  /**
   * @param {(notices: Notice[]) => void} draw Given none, it clears the view.
   * @param {number} redrawMs
   */
  constructor(draw, redrawMs) {
    this.#draw = draw;
    this.#redrawMs = redrawMs;
  }

  /**
   * Shows a notice in place of its topic's last one.
   * @param {string} topic
   * @param {Notice & {since?: number}} notice With `since`, it shows how long it has been true.
   * @param {number} [ms] Without it, the notice stays until it is removed.
   */
  put(topic, notice, ms = Infinity) {
    const isNew = !this.#notices.has(topic);
    this.#notices.set(topic, { ...notice, until: performance.now() + ms });
    if (isNew) this.#redraw();
  }

  /** @param {string} topic */
  remove(topic) {
    if (this.#notices.delete(topic)) this.#redraw();
  }

  /** Stops drawing. A call to an opencode 1.19 that has closed the project would open it again. */
  close() {
    this.#notices.clear();
    clearTimeout(this.#timer);
  }

  #redraw() {
    const now = performance.now();
    for (const [topic, { until }] of this.#notices) if (until <= now) this.#notices.delete(topic);
    this.#draw(
      [...this.#notices.values()].map(({ level, message, since }) => ({
        level,
        message: since === undefined ? message : `${message} · ${duration(now - since)}`,
      })),
    );
    clearTimeout(this.#timer);
    if (this.#notices.size) this.#timer = setTimeout(() => this.#redraw(), this.#redrawMs).unref();
  }
}

/** @param {number} ms */
function duration(ms) {
  const seconds = Math.round(ms / 1000);
  return seconds < 60 ? `${seconds} s` : `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}
