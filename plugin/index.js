// One entry for both lines of opencode: 1.19 calls `server`, and 2.x calls `setup`.
import { server } from "./src/opencode1.js";
import { setup } from "./src/opencode2.js";
import { PLUGIN_ID } from "./src/shared.js";

export default { id: PLUGIN_ID, server, setup };
