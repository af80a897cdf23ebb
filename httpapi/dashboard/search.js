// A search field, whose words are kept in the page's address.
import { linkTo, parameter } from "./address.js";

/**
 * Brings the field to life. Gives a function that reads it as a test of a thing's texts, or as null if it is empty.
 * @param {HTMLElement} element
 * @param {() => void} draw
 * @returns {() => ((texts: string[]) => boolean) | null}
 */
export function searchField(element, draw) {
  const field = /** @type {HTMLInputElement} */ (element);
  field.value = parameter("find");
  addEventListener("hashchange", () => (field.value = parameter("find")));
  field.oninput = () => {
    draw();
    history.replaceState(null, "", linkTo({ view: parameter("view"), find: field.value }));
  };
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || !field.offsetParent || document.activeElement?.matches("input, select")) return;
    event.preventDefault();
    field.select();
  });

  return () => {
    const words = field.value.toLowerCase().match(/\S+/g);
    if (!words) return null;
    return (texts) => {
      const text = texts.join("\n").toLowerCase();
      return words.every((word) => text.includes(word));
    };
  };
}
