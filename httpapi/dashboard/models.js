// A model of a pool: its use against its limit, and what the provider's refusals have taught.
import { instantiate, setText } from "./dom.js";
import { count, duration } from "./format.js";

/** @import { Model } from "./api.js" */
/** @import { View } from "./dom.js" */

/**
 * @param {() => number} elapsed Milliseconds since the snapshot.
 * @returns {View<Model>}
 */
export function modelView(elapsed) {
  const parts = instantiate("model");
  return {
    root: parts.root,
    update({ name, cap, limit, held, cooldown_ms = 0 }) {
      const most = limit ?? cap;
      const coolingMS = cooldown_ms - elapsed();
      setText(parts.name, name);
      setText(parts.use, most ? `${count(held)} of ${count(most)}` : `${count(held)} in use`);
      parts.learned.hidden = !limit;
      setText(parts.cooldown, coolingMS > 0 ? `cooling ${duration(Math.ceil(coolingMS / 1000) * 1000)}` : "");
    },
  };
}

/** @returns {View<Model>} */
export function noteView() {
  const { root } = instantiate("note");
  return { root, update: ({ name, note }) => setText(root, [name, note].filter(Boolean).join(": ")) };
}
