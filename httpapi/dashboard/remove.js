// Confirms the removal of a pool.
import { removePool } from "./api.js";
import { openDialog, page, setText } from "./dom.js";
import { announce, attempt, clear } from "./outcomes.js";

const dialog = /** @type {HTMLDialogElement} */ (page.removeDialog);

/** @param {string} pool */
export function askToRemove(pool) {
  setText(page.removePool, pool);
  clear(page.removeRefusal);
  page.remove.onclick = () =>
    attempt(page.removeRefusal, async () => {
      await removePool(pool);
      dialog.close();
      announce(`Removed the pool ${pool}.`);
    });
  openDialog(dialog);
}
