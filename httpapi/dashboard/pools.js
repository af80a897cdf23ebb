// The live view: the viewer's own tickets, what a search finds, and a card for each pool.
import { unlisted } from "./api.js";
import { keyedList, page, pagedList, setText } from "./dom.js";
import { live } from "./feed.js";
import { count, counted } from "./format.js";
import { poolView } from "./pool.js";
import { searchField } from "./search.js";
import { ageOf, locate, locatedView, standingOf } from "./tickets.js";
import { askForName, isViewer, knowsViewer } from "./viewer.js";

/** @import { Entry, Pool } from "./api.js" */
/** @import { Located } from "./tickets.js" */

const idleAfterMS = 10_000;

const yours = /** @type {HTMLDetailsElement} */ (page.yours);
const search = searchField(page.find, drawPools);
const showPools = keyedList(page.pools, (/** @type {Pool} */ pool) => pool.name, poolView);
const showYours = listAcrossPools(page.yourList);
const showFound = listAcrossPools(page.foundList);
askForName(drawPools);
yours.ontoggle = drawPools;

export function drawPools() {
  const matches = search();
  page.askName.hidden = Boolean(live.me.user);
  yours.hidden = Boolean(matches) || !knowsViewer();
  page.found.hidden = !matches;
  page.noPools.hidden = live.pools.length > 0;
  if (!yours.hidden) drawYours();
  if (matches) drawFound(matches);
  const pools = live.pools.toSorted((a, b) => Number(isStray(a)) - Number(isStray(b)));
  showPools(pools);
  // Cards are hidden and not dropped, so that each is as it was when the search ends.
  pools.forEach((pool, i) => page.pools.children[i].toggleAttribute("hidden", Boolean(matches && !matches(namesOf(pool)))));
}

/**
 * A pool that nobody configured, and that is idle, is often a slip of the hand. One in use
 * counts as busy between its tickets too, or its card would jump about.
 * @param {Pool} pool
 */
function isStray({ unconfigured, held, waiting, recent }) {
  return Boolean(unconfigured) && held + waiting === 0 && (recent.length === 0 || (recent[0].ago_ms ?? 0) > idleAfterMS);
}

/** @param {Pool} pool */
const namesOf = (pool) => [pool.name, ...(pool.aliases ?? [])];

/** The heading is one line whatever it says, so that tickets that come and go move nothing below. */
function drawYours() {
  const tickets = ticketsWhere((_, ticket) => isViewer(ticket.user));
  const waiters = tickets.filter(({ ticket }) => ticket.position);
  const [next] = waiters;
  const noneWaits = unsearched() || (tickets.length > 0 ? "None is waiting." : "None at present.");
  setText(page.yourNext, next ? `${standingOf(next)} in ${next.pool.name} for ${ageOf(next.ticket)} · ${next.ticket.why}` : noneWaits);
  page.yourNext.classList.toggle("waits", Boolean(next));
  setText(page.yourCounts, `${count(tickets.length - waiters.length)} holding · ${count(waiters.length)} waiting`);
  showYours(yours.open ? tickets : []);
}

/** @param {(texts: string[]) => boolean} matches */
function drawFound(matches) {
  const tickets = ticketsWhere((pool, { user, label, model, id }) => matches([user, label, model, id, ...namesOf(pool)]));
  setText(page.foundTitle, tickets.length > 0 ? `${counted(tickets.length, "ticket")} found` : "No ticket found");
  setText(page.unsearched, unsearched());
  showFound(tickets);
}

function unsearched() {
  const tickets = live.pools.reduce((sum, pool) => sum + unlisted(pool), 0);
  return tickets > 0 ? `Not searched: ${counted(tickets, "ticket")} too far down the lists.` : "";
}

/**
 * Holders first, and then waiters by how near the front they are.
 * @param {(pool: Pool, ticket: Entry) => boolean} wanted
 */
function ticketsWhere(wanted) {
  const tickets = live.pools.flatMap((pool) => locate(pool, [...pool.holders, ...pool.queue].filter((ticket) => wanted(pool, ticket))));
  return tickets.sort((a, b) => (a.ticket.position ?? 0) - (b.ticket.position ?? 0));
}

/** @param {HTMLElement} container */
function listAcrossPools(container) {
  const list = container.appendChild(document.createElement("ol"));
  return pagedList(list, 20, (/** @type {Located} */ { pool, ticket }) => `${pool.name}\n${ticket.id}`, locatedView);
}
