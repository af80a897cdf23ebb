// One client process of peers.js. Its argument is its settings, as JSON, and so is each line that it prints.
// Once its input ends, it prints when each contender asked, was granted and let go, on the clock that all
// of a machine's processes share. With `forever`, it prints the time of its grant and keeps the slot.
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { limiters } from "./limiters.js";
import { now } from "./measure.js";

const settings = JSON.parse(process.argv[2]);
const contender = await limiters[settings.limiter](settings);
const grants = [];

async function contend(withSlot) {
  for (;;) {
    const asked = now();
    await withSlot(async (keepRenewing) => {
      const granted = now();
      if (settings.forever) {
        console.log(JSON.stringify(granted));
        await (keepRenewing?.() ?? new Promise(() => {}));
      }
      if (settings.holdMs) await sleep(settings.holdMs);
      grants.push({ asked, granted, released: now() });
    });
    if (settings.pauseMs) await sleep(settings.pauseMs);
  }
}

for (let i = 0; i < settings.contenders; i++) contend(contender());
await text(process.stdin);
process.stdout.write(`${JSON.stringify(grants)}\n`, () => process.exit());
