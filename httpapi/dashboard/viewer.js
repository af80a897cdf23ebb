// Who is looking. A token from the tokens file says so. Anybody else types a name, which this browser keeps.
import { page } from "./dom.js";
import { live } from "./feed.js";

const field = /** @type {HTMLInputElement} */ (page.name);
const key = "capsvc.user";
const mostSuggestions = 1000;

const typed = () => field.value.trim().toLowerCase();

export const knowsViewer = () => Boolean(live.me.user || typed());

/**
 * A typed "dev-1" also stands for "dev-1@laptop", which is how clients name a user by default.
 * @param {string} user
 */
export function isViewer(user) {
  if (live.me.user) return user === live.me.user;
  const name = typed();
  return name !== "" && `${user.toLowerCase()}@`.startsWith(`${name}@`);
}

/** @param {() => void} draw */
export function askForName(draw) {
  field.onfocus = () => {
    const users = new Set(live.pools.flatMap((pool) => [...pool.holders, ...pool.queue, ...pool.recent]).map(({ user }) => user));
    page.users.replaceChildren(...[...users].sort().slice(0, mostSuggestions).map((user) => new Option(user)));
  };
  field.addEventListener("input", draw);
  try {
    field.value = localStorage.getItem(key) ?? "";
    field.addEventListener("input", () => localStorage.setItem(key, field.value));
  } catch {
    // A browser that blocks cookies refuses storage too. The name then lasts until a reload.
  }
}
