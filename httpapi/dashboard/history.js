// How a pool was used over the last hour, day, week or month.
import { linkTo, parameter } from "./address.js";
import { getUsage } from "./api.js";
import { showCharts } from "./charts.js";
import { instantiate, keyedList, page, pagedList, setText } from "./dom.js";
import { live } from "./feed.js";
import { count, duration, fineDuration } from "./format.js";
import { keepFresh } from "./report.js";

/** @import { Usage, UserUsage } from "./api.js" */
/** @import { View } from "./dom.js" */

const ranges = new Map([["1h", "Hour"], ["24h", "Day"], ["7d", "Week"], ["30d", "30 days"]]);
const choice = /** @type {HTMLSelectElement} */ (page.historyPool);
const links = new Map([...ranges].map(([since, caption]) => [since, Object.assign(document.createElement("a"), { text: caption })]));
page.ranges.append(...links.values());

/**
 * The pools that were used in the range, the busiest first. Some may have gone since.
 * @type {string[] | undefined}
 */
let used;

const showChoices = keyedList(choice, (name) => name, choiceView);
const showUsers = pagedList(page.topUsers, 10, (/** @type {UserShare} */ { user }) => user, userView);
const refreshUsed = keepFresh({
  ask: (/** @type {string} */ since) => getUsage({ since, totals: "true" }),
  show({ pools }) {
    used = pools.toSorted((a, b) => b.held_ms - a.held_ms).map(({ name }) => name);
    drawHistory();
  },
  refusal: page.historyRefusal,
  freshMS: 600_000,
});
const refreshReport = keepFresh({ ask: getUsage, show: showReport, refusal: page.historyRefusal, freshMS: 30_000 });

export function drawHistory() {
  const since = ranges.has(parameter("since")) ? parameter("since") : "1h";
  const names = new Set([...(used ?? []), ...live.pools.map(({ name }) => name), parameter("pool")].filter(Boolean));
  const pool = parameter("pool") || (used && [...names][0]);
  showChoices([...names]);
  if (pool && choice.value !== pool) choice.value = pool;
  choice.onchange = () => (location.hash = linkTo({ view: "history", pool: choice.value, since }));
  for (const [range, link] of links) {
    link.setAttribute("href", linkTo({ view: "history", pool: pool ?? "", since: range }));
    link.ariaCurrent = range === since ? "true" : null;
  }
  if (pool) refreshReport({ pool, since });
  else if (used) showReport();
  refreshUsed(since); // last, since the service makes one report at a time
}

/** @param {Usage} [usage] */
function showReport(usage) {
  const pool = usage?.pools.find(({ series }) => series.length > 0);
  page.noHistory.hidden = Boolean(pool);
  page.report.hidden = !pool;
  if (!usage || !pool) return;
  setText(page.grants, count(pool.grants));
  setText(page.slotTime, duration(pool.held_ms));
  setText(page.medianWait, fineDuration(pool.wait_p50_ms));
  setText(page.longWait, fineDuration(pool.wait_p95_ms));
  setText(page.throttled, count(pool.throttled));
  page.throttled.classList.toggle("some", pool.throttled > 0);
  showCharts(usage, pool.series);
  showUsers(pool.users.map((user) => ({ ...user, share: user.held_ms / (pool.held_ms || 1) })));
}

/** @returns {View<string>} */
function choiceView() {
  const option = new Option();
  return { root: option, update: (name) => setText(option, (option.value = name)) };
}

/** @typedef {UserUsage & {share: number}} UserShare */

/** @returns {View<UserShare>} */
function userView() {
  const parts = instantiate("top-user");
  return {
    root: parts.root,
    update({ user, share, held_ms, grants, waited_ms }) {
      setText(parts.user, user);
      parts.meter.style.setProperty("--share", String(share));
      setText(parts.share, `${count(share * 100)}%`);
      setText(parts.held, duration(held_ms));
      setText(parts.grants, count(grants));
      setText(parts.wait, fineDuration(waited_ms / (grants || 1)));
    },
  };
}
