// A provider with a hard limit: the stand-in model, behind a front that answers 429 above
// so many requests at once. The team benchmark counts everything here.
import { once } from "node:events";
import { createServer, request } from "node:http";
import { startModel } from "../e2e/model.js";

/** Starts the provider, with no limit until `enforce` is called. `model` sees only the requests that it accepts. */
export async function startProvider() {
  const model = await startModel();
  let limit = Infinity;
  let inFlight = 0;
  const totals = { refused: 0, busyMs: 0, lastAnswerAt: 0 };

  function refuse(incoming, response) {
    totals.refused++;
    totals.lastAnswerAt = performance.now();
    incoming.resume();
    response.writeHead(429, { "content-type": "application/json" });
    response.end(JSON.stringify({ error: { message: "too many requests at once" } }));
  }

  function accept(incoming, response) {
    const acceptedAt = performance.now();
    inFlight++;
    const forwarded = request(model.url + incoming.url, { method: incoming.method, headers: incoming.headers });
    // This fires before the caller can have read the end of the answer, so a limiter that
    // sends the next request at that very moment is not refused.
    forwarded.on("close", () => {
      inFlight--;
      totals.lastAnswerAt = performance.now();
      totals.busyMs += totals.lastAnswerAt - acceptedAt;
    });
    forwarded.on("response", (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)));
    forwarded.on("error", () => response.destroy());
    response.on("close", () => forwarded.destroy());
    incoming.pipe(forwarded);
  }

  const server = createServer((...call) => (inFlight < limit ? accept(...call) : refuse(...call)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    model,
    totals,
    /** Sets the limit, and starts the totals afresh. */
    enforce(atOnce) {
      limit = atOnce;
      Object.assign(totals, { refused: 0, busyMs: 0 });
    },
    stop() {
      server.close().closeAllConnections();
      model.stop();
    },
  };
}
