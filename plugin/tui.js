// The half of the plugin that runs in opencode 2.x's terminal UI: it shows notices as toasts.
import { NOTICES } from "./src/toast.js";

/**
 * @typedef {object} Context
 * @property {{directory: string}} [location]
 * @property {{toast: {show(toast: object): void}}} ui
 * @property {{rpc(definition: object): {events: {on(name: string, handler: (event: Event) => void): () => void}}}} client
 *
 * @typedef {{data: object, location?: {directory: string}}} Event
 */

export default {
  id: "opencode-capsvc",
  /** @param {Context} context */
  setup: (context) =>
    context.client.rpc(NOTICES).events.on("toast", ({ data, location }) => {
      // One server may have terminals open on many projects.
      if (!context.location || location?.directory === context.location.directory) context.ui.toast.show(data);
    }),
};
