// An admin's controls for one pool. The cap and the pause are at hand, and the rest a click away.
import { patchPool } from "./api.js";
import { keyedList, setText } from "./dom.js";
import { live } from "./feed.js";
import { attempt, clear } from "./outcomes.js";
import { askToRemove } from "./remove.js";
import { capSetting, fieldView, otherSettings } from "./settings.js";

/** @import { Model, Patch, Pool, Value } from "./api.js" */
/** @import { Parts, View } from "./dom.js" */

/**
 * Brings the controls among a card's parts to life, and gives the function that updates them.
 * @param {Parts} parts
 * @param {Pool} pool
 * @param {(pool: Pool) => void} redraw Draws the whole card.
 */
export function controls(parts, pool, redraw) {
  const settings = [capSetting, ...otherSettings];
  const fields = settings.map((setting) => fieldView(setting, editorOf((value) => ({ [setting.name]: value }))));
  const [cap, ...others] = fields.map(({ root }) => root);
  parts.controls.prepend(cap);
  parts.fields.append(...others);
  const showModelCaps = keyedList(parts.modelCaps, (model) => model.name, modelCapView);
  let panelOpen = false;

  /** @param {Patch} patch */
  function store(patch) {
    return attempt(parts.refusal, async () => {
      const stored = await patchPool(pool.name, patch);
      // The next snapshot can be seconds away, and this one is drawn until then.
      const { held, waiting, holders, queue, recent } = pool;
      const patched = { ...stored, held, waiting, holders, queue, recent };
      live.pools = live.pools.map((other) => (other.name === pool.name ? patched : other));
      redraw(patched);
    });
  }

  /** @param {(value: Value | null) => Patch} patchFor */
  function editorOf(patchFor) {
    return { store: (/** @type {Value | null} */ value) => store(patchFor(value)), giveUp: () => clear(parts.refusal) };
  }

  /**
   * @param {Model} model
   * @returns {View<Model>}
   */
  function modelCapView({ name }) {
    const field = fieldView({ title: name, input: "number" }, editorOf((value) => ({ models: { [name]: value } })));
    const flag = () => new Map(Object.entries(pool.flags?.models ?? {})).get(name);
    return { root: field.root, update: ({ cap, source }) => field.update({ value: cap, source, flag: flag() }) };
  }

  parts.addModel.onsubmit = async (event) => {
    event.preventDefault();
    const [model, cap] = [parts.newModel, parts.newCap].map((field) => /** @type {HTMLInputElement} */ (field).value);
    if (await store({ models: { [model]: Number(cap) } })) /** @type {HTMLFormElement} */ (parts.addModel).reset();
  };
  parts.remove.onclick = () => askToRemove(pool.name);
  parts.pause.onclick = () => store({ paused: !pool.paused });
  parts.showPanel.onclick = () => {
    panelOpen = !panelOpen;
    clear(parts.refusal);
    update(pool);
  };

  /** @param {Pool} latest */
  function update(latest) {
    pool = latest;
    parts.controls.hidden = parts.refusal.hidden = !live.me.admin;
    parts.panel.hidden = !live.me.admin || !panelOpen;
    parts.showPanel.ariaExpanded = String(panelOpen);
    setText(parts.pause, pool.paused ? "Resume" : "Pause");
    settings.forEach(({ name }, i) => fields[i].update({ value: pool[name], source: pool.source[name], flag: pool.flags?.[name] }));
    showModelCaps(panelOpen ? modelsToCap() : []);
    const busy = pool.held + pool.waiting > 0;
    parts.remove.toggleAttribute("disabled", busy);
    parts.remove.title = busy ? "Only a pool with no tickets can be removed." : "";
  }

  // A model with no cap leaves the pool's list with its last ticket, but its field must not vanish under a typist.
  /** @type {Map<string, Model>} */
  const seenModels = new Map();

  function modelsToCap() {
    for (const name of seenModels.keys()) seenModels.set(name, { name, held: 0, waiting: 0 });
    for (const model of pool.models) if (model.name) seenModels.set(model.name, model);
    return [...seenModels.values()];
  }

  return update;
}
