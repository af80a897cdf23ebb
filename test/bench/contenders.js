// One client process. It runs contenders as its parent's messages say, and reports when
// each asked, was granted and let go, on the clock that all of a machine's processes share.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { limiters } from "./limiters.js";
import { now } from "./measure.js";

const [settings] = await once(process, "message");
const contender = await limiters[settings.limiter](settings);
const grants = [];

async function contend(withSlot) {
  for (;;) {
    const asked = now();
    await withSlot(async (keepRenewing) => {
      const granted = now();
      if (settings.forever) {
        process.send(granted);
        await (keepRenewing?.() ?? new Promise(() => {}));
      }
      if (settings.hold) await sleep(settings.hold);
      grants.push({ asked, granted, released: now() });
    });
    if (settings.pause) await sleep(settings.pause);
  }
}

process.on("message", () => process.send(grants));
process.on("disconnect", () => process.exit());
for (let i = 0; i < settings.contenders; i++) contend(contender());
