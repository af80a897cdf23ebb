// Confirms an eviction. The queue moves under the pointer, so the dialog names its ticket.
import { countTickets, evict } from "./api.js";
import { openDialog, page, setText } from "./dom.js";
import { counted } from "./format.js";
import { announce, attempt } from "./outcomes.js";

/** @import { Entry } from "./api.js" */

const dialog = /** @type {HTMLDialogElement} */ (page.evictDialog);
const [one, all] = /** @type {HTMLInputElement[]} */ ([page.evictOne, page.evictAll]);
/**
 * A count that comes late must not be shown for the next ticket.
 * @type {Entry | undefined}
 */
let askedAbout;

/**
 * @param {string} pool
 * @param {Entry} ticket
 */
export function askToEvict(pool, ticket) {
  const { id, user, label } = (askedAbout = ticket);
  let theirs = 0;
  const nameButton = () => setText(page.evict, `Evict ${counted(all.checked ? theirs : 1, "ticket")}`);

  setText(page.evictPool, pool);
  setText(page.evictUser, user);
  setText(page.evictLabel, label || "none");
  setText(page.evictId, id);
  setText(page.evictAllCaption, "All of this user’s in the pool");
  one.checked = all.disabled = true;
  one.onchange = all.onchange = nameButton;
  nameButton();
  openDialog(dialog);

  attempt(page.evictRefusal, async () => {
    theirs = await countTickets(pool, user);
    if (askedAbout !== ticket) return;
    setText(page.evictAllCaption, `All of this user’s in the pool: ${counted(theirs, "ticket")}`);
    all.disabled = theirs === 0;
  });

  page.evict.onclick = () =>
    attempt(page.evictRefusal, async () => {
      const evicted = await evict(pool, all.checked ? { user } : { id });
      dialog.close();
      if (evicted > 0) announce(`Evicted ${counted(evicted, "ticket")}.`);
      else announce(`Nothing was evicted: ${all.checked ? "their tickets" : "the ticket"} had already finished.`);
    });
}
