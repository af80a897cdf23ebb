// How to put an agent under this service's cap. The card is open at first if nothing has
// used the service yet, and only its reader closes it.
import { hasTraffic, serviceURL } from "./api.js";
import { instantiate, page, setText } from "./dom.js";
import { live } from "./feed.js";

const showCommands = snippet(page.setupCommands);
const showEntry = snippet(page.setupEntry);
const showProxy = snippet(page.setupProxy);

page.showSetup.onclick = () => show(Boolean(page.setup.hidden));
page.closeSetup.onclick = () => {
  show(false);
  page.showSetup.focus();
};

export function drawSetup() {
  const needsToken = live.me.auth !== "none";
  const variables = `CAPSVC_URL=${quoted(serviceURL)}${needsToken ? " CAPSVC_TOKEN=YOUR_TOKEN" : ""}`;
  showCommands(`${variables} capsvc setup\ncapsvc doctor`);
  showProxy(`${variables} capsvc proxy --pool POOL --upstream PROVIDER_URL -- COMMAND`);
  const options = { url: serviceURL, token: needsToken ? "{env:CAPSVC_TOKEN}" : undefined };
  showEntry(JSON.stringify({ plugin: [[`opencode-capsvc@${serviceURL}${live.me.plugin}`, options]] }, null, 2));
  page.tokenHint.hidden = !needsToken;
  if (page.showSetup.hidden) show(!live.pools.some(hasTraffic) && !location.hash);
}

/** @param {boolean} visible */
function show(visible) {
  page.setup.hidden = !visible;
  page.showSetup.hidden = false;
  page.showSetup.ariaExpanded = String(visible);
}

/**
 * As one word of a shell's command.
 * @param {string} text
 */
const quoted = (text) => (/^[\w.:/%-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

/**
 * Adds a box of text to copy, and gives the function that fills it.
 * @param {HTMLElement} container
 */
function snippet(container) {
  const parts = instantiate("snippet");
  container.append(parts.root);
  // Browsers offer the clipboard only on HTTPS and loopback. Elsewhere a click selects the text.
  parts.copy.hidden = !isSecureContext;
  parts.copy.onclick = async () => {
    await navigator.clipboard.writeText(parts.text.innerText);
    setText(parts.copy, "Copied");
  };
  parts.copy.onblur = () => setText(parts.copy, "Copy");
  return (/** @type {string} */ text) => setText(parts.text, text);
}
