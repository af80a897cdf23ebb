// A pool's settings: as text for everybody, and each as a field for an admin.
import { instantiate, printable, setText } from "./dom.js";
import { count } from "./format.js";

/** @import { Pool, SettingName, Value } from "./api.js" */
/** @import { View } from "./dom.js" */

/**
 * @typedef {object} Field
 * @property {string} title
 * @property {"number" | "text" | Record<string, Value>} input A kind of field, or the values to choose from, by caption.
 * @property {string} [hint]
 *
 * @typedef {Field & {name: SettingName}} Setting
 *
 * @typedef {object} Reading
 * @property {Value} [value]
 * @property {string} [source]
 * @property {Value} [flag] What a stored value would go back to.
 *
 * @typedef {object} Editor
 * @property {(value: Value | null) => Promise<boolean>} store Says whether the service took the value.
 * @property {() => void} giveUp Called when an edit is dropped.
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
 * One setting's field. While its value is a stored one, it offers the way back to the flag's.
 * @param {Field} setting
 * @param {Editor} editor
 * @returns {View<Reading>}
 */
export function fieldView({ title, input, hint = "" }, { store, giveUp }) {
  const parts = instantiate("setting");
  const choices = typeof input === "object" ? Object.entries(input) : undefined;
  const field = /** @type {HTMLInputElement | HTMLSelectElement} */ (instantiate(choices ? "choice" : `${input}-field`).root);
  field.append(...(choices ?? []).map(([caption, value]) => new Option(caption, String(value))));
  field.ariaLabel = printable(title);
  parts.label.append(field);
  setText(parts.title, title);
  setText(parts.hint, hint);
  parts.set.hidden = Boolean(choices);
  /** @type {Reading} */
  let reading;
  // Updates leave the field alone from its first change until that is stored or given up.
  let edited = false;
  let storing = false;

  function entered() {
    if (choices) return choices[/** @type {HTMLSelectElement} */ (field).selectedIndex][1];
    return input === "number" ? Number(field.value) : field.value.trim() || "none";
  }

  function stopEditing() {
    edited = false;
    update(reading);
  }

  function abandon() {
    if (!edited || storing) return;
    stopEditing();
    giveUp();
  }

  /** @param {Value | null} value */
  async function send(value) {
    storing = true;
    const stored = await store(value);
    storing = false;
    // Refused text stays to be mended, for as long as its writer does.
    if (stored || choices || !parts.root.contains(document.activeElement)) stopEditing();
  }

  field.oninput = () => (edited = true);
  field.onchange = () => choices && send(entered());
  field.onkeydown = ({ key }) => void (key === "Escape" && abandon());
  parts.root.addEventListener("focusout", ({ relatedTarget }) => {
    // A look at another window keeps the edit.
    if (document.hasFocus() && !parts.root.contains(/** @type {Node} */ (relatedTarget))) abandon();
  });
  // Safari gives a clicked button no focus, which would look like leaving the form.
  parts.set.onmousedown = (event) => event.preventDefault();
  parts.root.onsubmit = (event) => {
    event.preventDefault();
    send(entered());
  };
  parts.reset.onclick = () => {
    field.focus(); // the button is about to vanish
    send(null);
  };

  /** @param {Reading} latest */
  function update(latest) {
    reading = latest;
    const { value = "", source, flag = "none" } = reading;
    // The field is written only when it differs, which keeps its caret and selection.
    if (!edited && field.value !== String(value)) field.value = String(value);
    parts.reset.hidden = source !== "stored";
    setText(parts.reset, `Back to ${choices?.find(([, choice]) => choice === flag)?.[0] ?? flag}`);
  }

  return { root: parts.root, update };
}
