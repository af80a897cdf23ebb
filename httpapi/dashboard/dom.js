// Updates the page in place. What users wrote only ever becomes text.
import { count } from "./format.js";

/** @typedef {Record<string, HTMLElement>} Parts */

/**
 * @template T
 * @typedef {{root: HTMLElement, update: (item: T) => void}} View
 */

/**
 * The elements under root that have a data-part, by that name.
 * @param {HTMLElement} root
 * @returns {Parts}
 */
function partsOf(root) {
  const found = /** @type {NodeListOf<HTMLElement>} */ (root.querySelectorAll("[data-part]"));
  return Object.fromEntries([["root", root], ...Array.from(found, (part) => [part.dataset.part, part])]);
}

/** The parts of the page itself. */
export const page = partsOf(document.body);

/**
 * The parts of a fresh copy of one of the page's templates.
 * @param {string} id
 */
export function instantiate(id) {
  const { content } = /** @type {HTMLTemplateElement} */ (document.getElementById(id));
  return partsOf(/** @type {HTMLElement} */ (document.importNode(content.children[0], true)));
}

/**
 * Spells out the marks that would turn round the text that follows them, as `capsvc status` does.
 * @param {string} text
 */
export const printable = (text) => text.replace(/[\u202a-\u202e\u2066-\u2069]/g, (mark) => `\\u${mark.charCodeAt(0).toString(16)}`);

/**
 * Leaves unchanged text alone, so that a selection in it survives.
 * @param {HTMLElement} element
 * @param {string} text
 */
export function setText(element, text) {
  const shown = printable(text);
  if (element.textContent === shown) return;
  element.textContent = shown;
  // Text of this class may be cut short.
  if (element.classList.contains("text")) element.title = shown;
}

/**
 * A view that is one piece of text.
 * @param {string} template
 * @returns {View<string>}
 */
export function textView(template) {
  const { root } = instantiate(template);
  return { root, update: (text) => setText(root, text) };
}

/**
 * Gives a function that makes the container show a list. An item keeps its element,
 * and so its focus. When the focused item leaves, its refuge takes the focus.
 * @template T
 * @param {HTMLElement} container
 * @param {(item: T, index: number) => string | number} keyOf
 * @param {(item: T) => View<T>} create
 * @returns {(items: T[]) => void}
 */
export function keyedList(container, keyOf, create) {
  /** @type {Map<string | number, View<T>>} */
  let views = new Map();
  return (items) => {
    const focused = /** @type {HTMLElement} */ (document.activeElement);
    const before = views;
    views = new Map();
    items.forEach((item, index) => {
      const key = keyOf(item, index);
      const view = before.get(key) ?? create(item);
      view.update(item);
      views.set(key, view);
    });
    for (const [key, { root }] of before) if (!views.has(key)) root.remove();
    let next = container.firstElementChild;
    for (const { root } of views.values()) {
      if (root === next) next = root.nextElementSibling;
      else container.insertBefore(root, next);
    }
    const dropped = focused !== document.body && document.activeElement === document.body;
    if (dropped) (focused.isConnected ? focused : refugeOf(container))?.focus({ preventScroll: true });
  };
}

const pageSize = 100;

/**
 * A keyedList that shows only its first items, and a button after it for more.
 * @template T
 * @param {HTMLElement} container
 * @param {number} first
 * @param {(item: T, index: number) => string | number} keyOf
 * @param {(item: T) => View<T>} create
 * @returns {(items: T[]) => void}
 */
export function pagedList(container, first, keyOf, create) {
  const show = keyedList(container, keyOf, create);
  const more = instantiate("more").root;
  (container.closest("table") ?? container).after(more);
  let most = first;

  /** @param {T[]} items */
  function update(items) {
    show(items.slice(0, most));
    const rest = items.length - most;
    if (rest <= 0 && document.activeElement === more) refugeOf(more)?.focus({ preventScroll: true });
    more.hidden = rest <= 0;
    setText(more, rest > pageSize ? `Show ${pageSize} of ${count(rest)} more` : `Show ${rest} more`);
    more.onclick = () => {
      most += pageSize;
      update(items);
    };
  }

  update([]);
  return update;
}

/**
 * The nearest element that can take the focus from something inside it.
 * @param {Element | null} element
 * @returns {HTMLElement | null | undefined}
 */
const refugeOf = (element) => element?.closest("[tabindex]");

/**
 * Opens a dialog, whose button may be gone by the time the dialog hands the focus back.
 * @param {HTMLDialogElement} dialog
 */
export function openDialog(dialog) {
  const refuge = refugeOf(document.activeElement);
  dialog.onclose = () => refuge?.contains(document.activeElement) || refuge?.focus({ preventScroll: true });
  dialog.showModal();
}

/**
 * Makes a double click or a held key count once. The second click would undo the first,
 * or land on the button of a dialog that the first has opened.
 */
export function ignoreRepeats() {
  /** @param {Event} event */
  function ignore(event) {
    if (!(/** @type {Element} */ (event.target).closest("button, summary"))) return;
    event.preventDefault();
    event.stopPropagation();
  }
  addEventListener("click", (event) => event.detail > 1 && ignore(event), { capture: true });
  addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && ignore(event), { capture: true });
}
