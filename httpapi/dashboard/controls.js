// An admin's controls for one pool. The cap and the pause are at hand, and the other settings a click away.
import { patchPool } from "./api.js";
import { attempt, setText } from "./dom.js";
import { capSetting, otherSettings, settingView } from "./settings.js";

/** @import { Patch, Pool } from "./api.js" */
/** @import { Parts } from "./dom.js" */

/**
 * Brings the controls among a card's parts to life, and gives the function that updates them.
 * @param {Parts} parts
 * @param {Pool} pool
 */
export function controls(parts, pool) {
  const cap = settingView(capSetting, store);
  const others = otherSettings.map((setting) => settingView(setting, store));
  parts.buttons.prepend(cap.root);
  parts.panel.append(...others.map(({ root }) => root));

  /** @param {Patch} patch */
  function store(patch) {
    const snapshot = pool;
    return attempt(parts.refusal, async () => {
      const stored = await patchPool(pool.name, patch);
      // The next snapshot can be seconds away, and this one is drawn until then.
      for (const { name } of [capSetting, ...otherSettings]) Object.assign(snapshot, { [name]: stored[name] });
      Object.assign(snapshot, { paused: stored.paused, source: stored.source });
      update(pool);
    });
  }

  parts.pause.onclick = () => store({ paused: !pool.paused });
  parts.showPanel.onclick = () => {
    parts.panel.hidden = !parts.panel.hidden;
    parts.showPanel.ariaExpanded = String(!parts.panel.hidden);
  };

  /** @param {Pool} latest */
  function update(latest) {
    pool = latest;
    for (const view of [cap, ...others]) view.update(pool);
    setText(parts.pause, pool.paused ? "Resume" : "Pause");
  }

  return update;
}
