// A model of a pool: its use against its limit, and what the provider's refusals have taught.
import { instantiate, setText } from "./dom.js";
import { elapsed } from "./feed.js";
import { count, duration } from "./format.js";

/** @import { Model } from "./api.js" */
/** @import { View } from "./dom.js" */

/** @returns {View<Model>} */
export function modelView() {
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
