// Keeps the latest snapshot, and draws it when it changes and as its ages grow.
import { hasTraffic } from "./api.js";
import { keyedList, partsOf, setText } from "./dom.js";
import { follow } from "./feed.js";
import { History } from "./history.js";
import { poolView } from "./pool.js";
import { updateSetup } from "./setup.js";

/** @import { Me, Pool } from "./api.js" */

// With more pools than this, cards stay closed until asked, and the page reads as a list of them.
const mostOpenPools = 6;

const parts = partsOf(document.body);
/** @type {Me} */
let me;
/** @type {Pool[] | undefined} */
let pools;
let updatedAt = 0;
/**
 * Ages stand still from here on, while nothing is known.
 * @type {number | undefined}
 */
let interruptedAt;

const board = {
  me: () => me,
  elapsed: () => Math.max(0, (interruptedAt ?? Date.now()) - updatedAt),
  history: new History(),
  /** @param {Pool} pool */
  opensUnasked: (pool) => pools?.length === 1 || (hasTraffic(pool) && Number(pools?.length) <= mostOpenPools),
};
const showPools = keyedList(parts.pools, (/** @type {Pool} */ pool) => pool.name, (pool) => poolView(pool, board));

function draw() {
  if (!pools || document.hidden) return;
  updateSetup(me, pools);
  showPools(pools);
}

/**
 * @param {string} title
 * @param {string} [advice] Given only when something is wrong.
 */
function showConnection(title, advice) {
  setText(parts.connection, title);
  setText(parts.trouble, advice ? `${title}. ${advice}` : "");
  document.body.dataset.connection = advice ? "lost" : "live";
  document.title = advice ? `${title} · capsvc` : "capsvc";
}

setInterval(draw, 1000);
document.addEventListener("visibilitychange", draw);
follow({
  identified(identity) {
    me = identity;
    setText(parts.identity, me.user && me.admin ? `${me.user} (admin)` : me.user);
    setText(parts.version, `capsvc ${me.version}`);
  },
  updated(latest) {
    pools = latest;
    updatedAt = Date.now();
    interruptedAt = undefined;
    board.history.record(pools, updatedAt);
    showConnection("Live");
    draw();
  },
  interrupted(title, advice) {
    interruptedAt ??= Date.now();
    board.history.interrupt(interruptedAt);
    showConnection(title, advice);
  },
});
