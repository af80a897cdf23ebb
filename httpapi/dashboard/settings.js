// A pool's settings: as text for everybody, and each as a field for an admin.
import { instantiate, setText } from "./dom.js";
import { count } from "./format.js";

/** @import { Patch, Pool, SettingName } from "./api.js" */
/** @import { View } from "./dom.js" */

/**
 * @typedef {object} Setting
 * @property {SettingName} name
 * @property {string} title
 * @property {"number" | "text" | Record<string, string | boolean>} input A kind of field, or the values to choose from, by caption.
 * @property {string} [hint]
 */

/** @type {Setting} */
export const capSetting = { name: "cap", title: "Cap", input: "number" };

/** @type {Setting[]} */
export const otherSettings = [
  {
    name: "per",
    title: "A slot per",
    input: { subagent: "subagent", request: "request" },
    hint: "Per request keeps a hosted provider full. Per subagent suits a local server.",
  },
  { name: "order", title: "Order", input: { fifo: "fifo", fair: "fair" }, hint: "Fifo serves the oldest first. Fair rotates among users." },
  { name: "user_cap", title: "User cap", input: "number", hint: "Slots that one user may hold, unless their tickets say otherwise." },
  { name: "rate", title: "Rate", input: "text", hint: "Grants are evenly spaced, as in 60/m, 2/s or 500/h." },
  { name: "adapt", title: "Adapt", input: { on: true, off: false }, hint: "Learn each model's limit from the provider's refusals." },
];

/** @param {Pool} pool */
export function describeSettings({ per, order, user_cap, rate, adapt }) {
  const phrases = [`a slot per ${per}`, `${order} order`, user_cap && `user cap ${count(user_cap)}`, rate && `rate ${rate}`, !adapt && "adapt off"];
  return phrases.filter(Boolean).join(" · ");
}

/**
 * One setting's field, with where its value comes from and a way back to the flag.
 * @param {Setting} setting
 * @param {(patch: Patch) => Promise<boolean>} store Says whether the service took the patch.
 * @returns {View<Pool>}
 */
export function settingView({ name, title, input, hint = "" }, store) {
  const parts = instantiate("setting");
  const choices = typeof input === "object" ? input : undefined;
  const field = /** @type {HTMLInputElement | HTMLSelectElement} */ (instantiate(choices ? "choice" : `${input}-field`).root);
  field.append(...Object.entries(choices ?? {}).map(([caption, value]) => new Option(caption, String(value))));
  field.ariaLabel = title;
  parts.label.append(field);
  setText(parts.title, title);
  setText(parts.hint, hint);
  parts.set.hidden = Boolean(choices);
  /** @type {Pool} */
  let pool;
  // Updates leave the field alone from its first change until that is stored or given up.
  let edited = false;

  function entered() {
    if (choices) return Object.values(choices).find((value) => String(value) === field.value);
    return input === "number" ? Number(field.value) : field.value.trim() || "none";
  }

  function stopEditing() {
    edited = false;
    update(pool);
  }

  /** @param {string | number | boolean | null | undefined} value */
  async function send(value) {
    // A refused choice goes back to the pool's. Refused text stays, to be mended.
    if ((await store({ [name]: value })) || choices) stopEditing();
  }

  field.oninput = () => (edited = true);
  field.onchange = () => choices && send(entered());
  field.onkeydown = ({ key }) => void (key === "Escape" && stopEditing());
  parts.root.onsubmit = (event) => {
    event.preventDefault();
    send(entered());
  };
  parts.reset.onclick = () => {
    field.focus(); // the button is about to vanish
    send(null);
  };

  /** @param {Pool} latest */
  function update(latest) {
    pool = latest;
    // The field is written only when it differs, which keeps its caret and selection.
    const value = String(pool[name] ?? "");
    if (!edited && field.value !== value) field.value = value;
    const stored = pool.source[name] === "stored";
    setText(parts.source, stored ? "stored" : "from flags");
    parts.reset.hidden = !stored;
  }

  return { root: parts.root, update };
}
