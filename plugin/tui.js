// The half of the plugin that runs in opencode 2.x's terminal UI: it draws the banner on the bottom lines.
// A toast will not do: once the mouse has been over one, 2.x queues each new one behind the last.
import { CHANNEL, DRAWING_MS } from "./src/banner.js";

/** @import { Notice } from "./src/banner.js" */

/**
 * @typedef {{notices: Notice[]}} Drawing
 * @typedef {{data: Drawing, location?: {directory: string}}} Event
 *
 * @typedef {object} Context
 * @property {{directory: string}} [location]
 * @property {{text: {feedback: Record<string, {base: unknown}>}}} theme
 * @property {{memory(key: string, how: {initial: Drawing}): [Drawing, (change: (drawing: Drawing) => void) => void]}} storage
 * @property {{slot(claim: {append: string, render(): unknown}): void}} ui
 * @property {{rpc(definition: object): {events: {on(name: string, handler: (event: Event) => void): () => void}}}} client
 */

// opencode supplies this module by rewriting its name to the second one. It fails to where the
// plugin's path has a colon, as that of a package from a URL does.
// @ts-expect-error
const { createElement, effect, insert, setProp } = await import("@opentui/solid").catch(() => import("opentui:runtime-module:%40opentui%2Fsolid"));

const COLOURS = { info: "info", warn: "warning", error: "error" };

/** @param {Context} context */
function setup(context) {
  const [drawing, change] = context.storage.memory("banner", { initial: { notices: [] } });
  const draw = (/** @type {Notice[]} */ notices) => change((draft) => void (draft.notices = notices));
  context.ui.slot({
    append: "app",
    render() {
      const box = createElement("box");
      for (const [name, value] of Object.entries({ flexShrink: 0, paddingLeft: 2, paddingRight: 2 })) setProp(box, name, value);
      insert(box, () => drawing.notices.map((notice) => line(context, notice)));
      return box;
    },
  });

  /** @type {NodeJS.Timeout | undefined} */
  let expiry;
  return context.client.rpc(CHANNEL).events.on("banner", ({ data, location }) => {
    // One server may have terminals open on many projects.
    if (context.location && location?.directory !== context.location.directory) return;
    draw(data.notices);
    clearTimeout(expiry);
    expiry = setTimeout(() => draw([]), DRAWING_MS).unref();
  });
}

/**
 * @param {Context} context
 * @param {Notice} notice
 */
function line(context, { level, message }) {
  const text = createElement("text");
  effect(() => setProp(text, "fg", context.theme.text.feedback[COLOURS[level]].base));
  insert(text, `capsvc: ${message}`);
  return text;
}

// Of those with one id, 2.x runs the last. So one copy draws, and version 0.1.0, which cannot, does not take its place.
export default { id: "opencode-capsvc.banner", setup };
