// A pool's card. A closed card has only its heading.
import { linkTo } from "./address.js";
import { hasTraffic, unlisted } from "./api.js";
import { controls } from "./controls.js";
import { instantiate, keyedList, pagedList, setText, textView } from "./dom.js";
import { live } from "./feed.js";
import { count, counted } from "./format.js";
import { modelView } from "./models.js";
import { describeSettings } from "./settings.js";
import { finishedView, holderView, locate, waiterView } from "./tickets.js";

/** @import { Pool } from "./api.js" */
/** @import { View } from "./dom.js" */
/** @import { Located } from "./tickets.js" */

// With more pools than this, cards stay closed until asked, and the page reads as a list of them.
const mostOpenPools = 6;
const mostFreeTiles = 8;
const firstHolders = 14;
const firstWaiters = 50;

/**
 * @param {Pool} pool
 * @returns {View<Pool>}
 */
export function poolView(pool) {
  const parts = instantiate("pool");
  const card = /** @type {HTMLDetailsElement} */ (parts.root);
  /** @type {View<Pool> | undefined} */
  let body;
  let toggled = false;

  /** @param {Pool} latest */
  function update(latest) {
    pool = latest;
    setText(parts.aliases, pool.aliases?.length ? `also ${pool.aliases.join(", ")}` : "");
    setText(parts.state, stateOf(pool));
    // Where no pool is configured, as on one person's machine, that sets none apart.
    parts.unconfigured.hidden = !pool.unconfigured || live.pools.every((other) => other.unconfigured);
    setText(parts.held, count(pool.held));
    setText(parts.cap, count(pool.cap));
    setText(parts.waiting, count(pool.waiting));
    parts.queued.classList.toggle("some", pool.waiting > 0);
    parts.meter.style.setProperty("--share", String(Math.min(pool.held / pool.cap, 1)));
    parts.counts.hidden = Boolean(pool.problem);
    setText(parts.problem, pool.problem ?? "");
    if (!toggled && opensUnasked(pool)) card.open = true;
    if (!card.open || pool.problem) {
      body?.root.remove();
      body = undefined;
      return;
    }
    if (!body) {
      body = bodyView(pool, update);
      card.append(body.root);
    }
    body.update(pool);
  }

  setText(parts.name, pool.name);
  card.ontoggle = () => {
    toggled = true;
    update(pool);
  };
  return { root: card, update };
}

/** @param {Pool} pool */
const opensUnasked = (pool) => pool.problem || live.pools.length === 1 || (hasTraffic(pool) && live.pools.length <= mostOpenPools);

/** @param {Pool} pool */
function stateOf({ problem, paused, recovering, held, cap }) {
  if (problem) return "cannot be read";
  if (paused) return "paused";
  if (recovering) return "recovering";
  return held > cap ? "over its cap" : "";
}

/**
 * @param {Pool} first
 * @param {(pool: Pool) => void} redraw
 * @returns {View<Pool>}
 */
function bodyView(first, redraw) {
  const parts = instantiate("pool-body");
  const byID = (/** @type {Located} */ { ticket }) => ticket.id;
  const byIndex = (/** @type {unknown} */ _, /** @type {number} */ index) => index;
  const showModels = keyedList(parts.models, (model) => model.name, modelView);
  const showNotes = keyedList(parts.notes, byIndex, () => textView("note"));
  const showHolders = pagedList(parts.holders, firstHolders, byID, holderView);
  const showFree = keyedList(parts.free, byIndex, () => textView("free"));
  const showQueue = pagedList(parts.queue, firstWaiters, byID, waiterView);
  // An id that lapsed can come back, and so be in the recent list twice.
  const showRecent = keyedList(parts.recent, byIndex, finishedView);
  const updateControls = controls(parts, first, redraw);
  parts.history.setAttribute("href", linkTo({ view: "history", pool: first.name }));

  return {
    root: parts.root,
    update(pool) {
      updateControls(pool);
      setText(parts.settings, describeSettings(pool));
      showModels(pool.models.filter(({ name }) => name));
      showNotes(pool.models.filter(({ note }) => note).map(({ name, note }) => [name, note].filter(Boolean).join(": ")));
      showHolders(locate(pool, pool.holders));
      showFree(freeTiles(pool.cap - pool.held));
      showQueue(locate(pool, pool.queue));
      showRecent(locate(pool, pool.recent));
      setText(parts.unlisted, unlisted(pool) > 0 ? `Not listed: ${counted(unlisted(pool), "ticket")} further down.` : "");
    },
  };
}

/**
 * A caption for each free slot, or one for them all if they are many.
 * @param {number} free
 */
function freeTiles(free) {
  return free > mostFreeTiles ? [`${count(free)} free`] : Array.from({ length: free }, () => "free");
}
