// Updates the page in place. What users wrote only ever becomes text.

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
export function partsOf(root) {
  const found = /** @type {NodeListOf<HTMLElement>} */ (root.querySelectorAll("[data-part]"));
  return Object.fromEntries([["root", root], ...Array.from(found, (part) => [part.dataset.part, part])]);
}

/**
 * The parts of a fresh copy of one of the page's templates.
 * @param {string} id
 */
export function instantiate(id) {
  const { content } = /** @type {HTMLTemplateElement} */ (document.getElementById(id));
  return partsOf(/** @type {HTMLElement} */ (document.importNode(content.children[0], true)));
}

/**
 * Leaves unchanged text alone, so that a selection in it survives.
 * @param {HTMLElement} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent === text) return;
  element.textContent = text;
  // Text of this class may be cut short.
  if (element.classList.contains("text")) element.title = text;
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

/**
 * The nearest element that can take the focus from something inside it.
 * @param {Element | null} element
 * @returns {HTMLElement | null | undefined}
 */
export const refugeOf = (element) => element?.closest("[tabindex]");

/**
 * Makes a call, and shows its refusal, if any, in the given element. Says whether it went well.
 * @param {HTMLElement} refusal
 * @param {() => Promise<void>} action
 */
export async function attempt(refusal, action) {
  setText(refusal, "");
  try {
    await action();
    return true;
  } catch (error) {
    setText(refusal, /** @type {Error} */ (error).message);
    return false;
  }
}
