// The opencode.json entry for this server: shown until there is traffic, then on request.
import { hasTraffic, serviceURL } from "./api.js";
import { partsOf, setText } from "./dom.js";

/** @import { Me, Pool } from "./api.js" */

const parts = partsOf(document.body);
let chosen = false;

parts.showSetup.onclick = () => {
  chosen = true;
  show(Boolean(parts.setup.hidden));
};

// Browsers offer the clipboard only on HTTPS and loopback. Elsewhere a click selects the entry.
parts.copy.hidden = !isSecureContext;
parts.copy.onclick = async () => {
  await navigator.clipboard.writeText(parts.entry.innerText);
  setText(parts.copy, "Copied");
};
parts.copy.onblur = () => setText(parts.copy, "Copy");

/**
 * @param {Me} me
 * @param {Pool[]} pools
 */
export function updateSetup(me, pools) {
  const needsToken = me.auth !== "none";
  const spec = `opencode-capsvc@${serviceURL}${me.plugin}`;
  const options = { url: serviceURL, token: needsToken ? "{env:CAPSVC_TOKEN}" : undefined };
  setText(parts.entry, JSON.stringify({ plugin: [[spec, options]] }, null, 2));
  parts.tokenHint.hidden = !needsToken;
  parts.showSetup.hidden = false;
  if (!chosen) show(!pools.some(hasTraffic));
}

/** @param {boolean} visible */
function show(visible) {
  parts.setup.hidden = !visible;
  parts.showSetup.ariaExpanded = String(visible);
}
