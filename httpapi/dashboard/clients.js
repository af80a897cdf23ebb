// Who has been heard from in the last day, with which version, and who has not.
import { getClients } from "./api.js";
import { instantiate, page, pagedList, setText, textView } from "./dom.js";
import { live } from "./feed.js";
import { counted, duration } from "./format.js";
import { keepFresh } from "./report.js";
import { searchField } from "./search.js";

/** @import { Client } from "./api.js" */
/** @import { View } from "./dom.js" */

/** @type {Awaited<ReturnType<typeof getClients>> | undefined} */
let heard;
const search = searchField(page.findClient, drawClients);
const showClients = pagedList(page.clients, 50, (_, index) => index, clientView);
const showUnseen = pagedList(page.unseenUsers, 30, (user) => user, () => textView("unseen-user"));
/** @type {(question: void) => Promise<void>} */
const refresh = keepFresh({
  ask: getClients,
  show(answer) {
    heard = answer;
    drawClients();
  },
  refusal: page.clientsRefusal,
  freshMS: 5000,
});

export function drawClients() {
  refresh();
  if (!heard) return;
  const matches = search() ?? (() => true);
  const clients = heard.clients.filter(({ user, program, version = "" }) => matches([user, program, version]));
  const unseen = heard.unseen.filter((user) => matches([user]));
  setText(page.clientsTitle, `${counted(clients.length, "client")} heard from in the last day`);
  showClients(clients);
  page.unseen.hidden = unseen.length === 0;
  setText(page.unseenTitle, `${counted(unseen.length, "user")} not seen`);
  showUnseen(unseen);
}

/** @returns {View<Client>} */
function clientView() {
  const parts = instantiate("client");
  return {
    root: parts.root,
    update({ user, program, version, ago_ms }) {
      const differs = Boolean(version) && version !== live.me.version;
      setText(parts.user, user);
      setText(parts.program, program);
      setText(parts.version, version || "unknown");
      parts.version.classList.toggle("warning", differs);
      parts.version.title = differs ? `The service is ${live.me.version}.` : "";
      setText(parts.ago, ago_ms < 60_000 ? "just now" : `${duration(ago_ms).replace(/ \d+s$/, "")} ago`);
    },
  };
}
