// One entry for both lines of opencode: 1.19 calls `server`, and 2.x calls `setup`.
import { server } from "./src/opencode1.js";
import { setup } from "./src/opencode2.js";

export default { id: "opencode-capsvc", server, setup };
