// Draws the view that the address names, after each poll.
import { parameter } from "./address.js";
import { drawClients } from "./clients.js";
import { ignoreRepeats, page, setText } from "./dom.js";
import { follow, live } from "./feed.js";
import { drawHistory } from "./history.js";
import { clearFailures } from "./outcomes.js";
import { drawPools } from "./pools.js";
import { drawSetup } from "./setup.js";

const views = new Map([["pools", drawPools], ["history", drawHistory], ["clients", drawClients]]);

function draw() {
  const { user, admin, version } = live.me;
  setText(page.identity, user && admin ? `${user} (admin)` : user);
  setText(page.version, `capsvc ${version}`);
  if (!admin) for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  drawSetup();

  const shown = views.has(parameter("view")) ? parameter("view") : "pools";
  for (const name of views.keys()) page[`${name}View`].hidden = name !== shown;
  for (const link of page.views.querySelectorAll("a")) link.ariaCurrent = link.dataset.view === shown ? "page" : null;
  views.get(shown)?.();
}

/**
 * @param {string} title
 * @param {string} [advice] Given only when something is wrong.
 */
function showConnection(title, advice) {
  setText(page.connection, title);
  setText(page.trouble, advice ? `${title}. ${advice}` : "");
  document.body.dataset.connection = advice ? "lost" : "live";
  document.title = advice ? `${title} · capsvc` : "capsvc";
}

ignoreRepeats();
follow({
  updated() {
    if (document.body.dataset.connection === "lost") clearFailures();
    showConnection("Live");
    draw();
    window.onhashchange = draw;
  },
  interrupted: showConnection,
});
