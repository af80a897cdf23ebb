// Confirms an eviction. The queue moves under the pointer, so the dialog names its ticket.
import { evict } from "./api.js";
import { attempt, partsOf, refugeOf, setText } from "./dom.js";

/** @import { Entry } from "./api.js" */

const parts = partsOf(document.body);
const dialog = /** @type {HTMLDialogElement} */ (parts.evictDialog);

/**
 * @param {string} pool
 * @param {Entry} ticket
 */
export function askToEvict(pool, { id, user, label }) {
  /** @param {{id: string} | {user: string}} target */
  const confirm = (target) =>
    attempt(parts.evictRefusal, async () => {
      await evict({ pool, ...target });
      dialog.close();
    });

  setText(parts.evictPool, pool);
  setText(parts.evictUser, user);
  setText(parts.evictLabel, label || "none");
  setText(parts.evictId, id);
  setText(parts.evictRefusal, "");
  parts.evictOne.onclick = () => confirm({ id });
  parts.evictAll.onclick = () => confirm({ user });

  // The ticket's button may be gone by the time the dialog hands the focus back.
  const list = refugeOf(document.activeElement);
  dialog.onclose = () => list?.contains(document.activeElement) || list?.focus({ preventScroll: true });
  dialog.showModal();
}
