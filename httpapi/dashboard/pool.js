// A pool's card. A closed card keeps only its heading up to date.
import { listingURL } from "./api.js";
import { controls } from "./controls.js";
import { instantiate, keyedList, setText } from "./dom.js";
import { askToEvict } from "./evict.js";
import { count } from "./format.js";
import { modelView, noteView } from "./models.js";
import { chart } from "./plot.js";
import { describeSettings } from "./settings.js";
import { finishedView, holderView, waiterView } from "./tickets.js";

/** @import { Entry, Me, Pool } from "./api.js" */
/** @import { View } from "./dom.js" */
/** @import { Waiter } from "./tickets.js" */
/** @import { History } from "./history.js" */

/**
 * What all cards share.
 * @typedef {{me: () => Me, elapsed: () => number, history: History, opensUnasked: (pool: Pool) => boolean}} Board
 */

const mostFreeTiles = 8;

/**
 * @param {Pool} pool
 * @param {Board} board
 * @returns {View<Pool>}
 */
export function poolView(pool, board) {
  const parts = instantiate("pool");
  const card = /** @type {HTMLDetailsElement} */ (parts.root);
  /** @type {View<Pool> | undefined} */
  let body;
  let toggled = false;

  /** @param {Pool} latest */
  function update(latest) {
    pool = latest;
    setText(parts.state, stateOf(pool));
    setText(parts.held, count(pool.held));
    setText(parts.cap, count(pool.cap));
    setText(parts.waiting, count(pool.waiting));
    parts.queued.classList.toggle("some", pool.waiting > 0);
    parts.meter.style.setProperty("--share", String(Math.min(pool.held / pool.cap, 1)));
    parts.counts.hidden = Boolean(pool.problem);
    setText(parts.problem, pool.problem ?? "");
    if (body) body.root.hidden = Boolean(pool.problem);
    if (!toggled && (pool.problem || board.opensUnasked(pool))) card.open = true;
    if (!card.open || pool.problem) return;
    if (!body) {
      body = bodyView(pool, board);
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
function stateOf({ problem, paused, recovering, held, cap }) {
  if (problem) return "cannot be read";
  if (paused) return "paused";
  if (recovering) return "recovering";
  return held > cap ? "over its cap" : "";
}

/**
 * @param {Pool} first
 * @param {Board} board
 * @returns {View<Pool>}
 */
function bodyView(first, board) {
  const parts = instantiate("pool-body");
  const context = { ...board, askToEvict: (/** @type {Entry} */ ticket) => askToEvict(first.name, ticket) };
  const idOf = (/** @type {Entry} */ ticket) => ticket.id;
  const showModels = keyedList(parts.models, (model) => model.name, () => modelView(board.elapsed));
  const showNotes = keyedList(parts.notes, (model) => model.name, noteView);
  const showHolders = keyedList(parts.holders, idOf, () => holderView(context));
  const showFree = keyedList(parts.free, (_, index) => index, freeView);
  const showQueue = keyedList(parts.queue, (/** @type {Waiter} */ waiter) => waiter.id, () => waiterView(context));
  // An id that lapsed can come back, and so be in the recent list twice.
  const showRecent = keyedList(parts.recent, (_, index) => index, () => finishedView(context));
  const plotHeld = chart(parts.plot, "held", "In use");
  const plotWaiting = chart(parts.plot, "waiting", "Waiting");
  const updateControls = controls(parts, first);
  for (const link of [parts.moreHolders, parts.moreWaiters]) link.setAttribute("href", listingURL(first.name));

  return {
    root: parts.root,
    update(pool) {
      parts.controls.hidden = !board.me().admin;
      updateControls(pool);
      setText(parts.settings, describeSettings(pool));
      showModels(pool.models.filter((model) => model.name));
      showNotes(pool.models.filter((model) => model.note));
      showHolders(pool.holders);
      showRest(parts.moreHolders, pool.held - pool.holders.length, "held");
      showFree(freeTiles(pool.cap - pool.held));
      showQueue(pool.queue.map((ticket, i) => ({ ...ticket, repeatsWhy: ticket.why === pool.queue[i - 1]?.why })));
      showRest(parts.moreWaiters, pool.waiting - pool.queue.length, "waiting");
      showRecent(pool.recent);
      plotHeld(board.history.of(pool.name), Date.now(), pool.cap);
      plotWaiting(board.history.of(pool.name), Date.now(), 1);
    },
  };
}

/**
 * @param {HTMLElement} link
 * @param {number} unlisted
 * @param {string} state
 */
function showRest(link, unlisted, state) {
  link.hidden = unlisted <= 0;
  setText(link, `${count(unlisted)} more ${state}`);
}

/**
 * A caption for each free slot, or one for them all if they are many.
 * @param {number} free
 */
function freeTiles(free) {
  return free > mostFreeTiles ? [`${count(free)} free`] : Array.from({ length: free }, () => "free");
}

/** @returns {View<string>} */
function freeView() {
  const { root } = instantiate("free");
  return { root, update: (caption) => setText(root, caption) };
}
