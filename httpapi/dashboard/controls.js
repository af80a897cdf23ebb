// An admin's controls for one pool: cap, order and pause.
import { patchPool } from "./api.js";
import { attempt, instantiate, setText } from "./dom.js";

/** @import { Patch, Pool } from "./api.js" */
/** @import { View } from "./dom.js" */

/**
 * @param {Pool} pool
 * @returns {View<Pool>}
 */
export function controlsView(pool) {
  const parts = instantiate("controls");
  const cap = /** @type {HTMLInputElement} */ (parts.cap);
  const order = /** @type {HTMLSelectElement} */ (parts.order);
  // Updates leave a field alone from its first change until that is stored or given up.
  /** @type {Set<HTMLElement>} */
  const edited = new Set();

  /**
   * @param {Patch} patch
   * @param {HTMLElement[]} fields The ones that the patch settles.
   */
  function store(patch, ...fields) {
    const snapshot = pool;
    attempt(parts.refusal, async () => {
      // A refused order goes back to the pool's. A refused cap stays, to be sent again.
      const stored = await patchPool(pool.name, patch).finally(() => edited.delete(order));
      // The next snapshot can be seconds away, and this one is drawn until then.
      Object.assign(snapshot, { cap: stored.cap, order: stored.order, paused: stored.paused, source: stored.source });
      for (const field of fields) edited.delete(field);
      update(pool);
    });
  }

  cap.oninput = () => edited.add(cap);
  cap.onkeydown = ({ key }) => {
    if (key !== "Escape") return;
    edited.delete(cap);
    update(pool);
  };
  parts.capForm.onsubmit = (event) => {
    event.preventDefault();
    store({ cap: cap.valueAsNumber }, cap);
  };
  order.onchange = () => {
    edited.add(order);
    store({ order: order.value });
  };
  parts.reset.onclick = () => {
    cap.focus();
    store({ cap: null, order: null }, cap);
  };
  parts.pause.onclick = () => store({ paused: !pool.paused });

  /** @param {Pool} latest */
  function update(latest) {
    // A field is written only when it differs, which keeps its caret and selection.
    if (!edited.has(cap) && cap.valueAsNumber !== latest.cap) cap.valueAsNumber = latest.cap;
    if (!edited.has(order) && order.value !== latest.order) order.value = latest.order;
    parts.reset.hidden = !Object.values(latest.source).includes("stored");
    setText(parts.pause, latest.paused ? "Resume" : "Pause");
    pool = latest;
  }

  return { root: parts.root, update };
}
