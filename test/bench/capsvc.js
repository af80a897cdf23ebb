// A capsvc client for the benchmarks: undici, on one kept-alive connection.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "undici";

/** Gives `send(method, path, body)`, which resolves to the answer's text. */
export function connect(url) {
  const client = new Client(url);
  const send = (method, path, body) =>
    new Promise((resolve, reject) => {
      let status = 0;
      let text = "";
      client.dispatch(
        { method, path, body: body && JSON.stringify(body) },
        {
          onConnect() {},
          onHeaders: (code) => (status = code),
          onData: (chunk) => (text += chunk),
          onComplete: () => (status < 300 ? resolve(text) : reject(new Error(`${path}: ${status} ${text}`))),
          onError: reject,
        },
      );
    });
  return Object.assign(send, { close: () => client.destroy() });
}

/** Gives `withSlot(work)`. `work` may call its argument to keep a renew parked, as the plugin does. */
export function slots(send, fields) {
  return async (work) => {
    const ticket = { ...fields, id: randomUUID(), wait_ms: 15_000 };
    while (JSON.parse(await send("POST", "/v1/acquire", ticket)).state !== "held");
    await work(async () => {
      for (;;) await send("POST", "/v1/renew", ticket);
    });
    await send("POST", "/v1/release", { pool: ticket.pool, id: ticket.id });
  };
}

/** Takes a slot and gives it back, which sits out the recovery pause that a new pool starts with. */
export async function passFirstPause(url, pool) {
  const send = connect(url);
  await slots(send, { pool })(() => {});
  await send.close();
}

/** Makes the calls of `n` open dashboards. Gives a function that closes them. */
export function pollAsDashboards(url, n, headers = {}) {
  let open = true;
  async function dashboard(i) {
    const client = new Client(url);
    const get = async (path, more) => {
      const answer = await client.request({ method: "GET", path, headers: { ...headers, "accept-encoding": "gzip", ...more } });
      await answer.body.arrayBuffer();
      if (answer.statusCode >= 400) throw new Error(`${path}: ${answer.statusCode}`);
      return answer.headers.etag;
    };
    await sleep((1000 * i) / n);
    for (let polls = 0, tag = ""; open; polls++, await sleep(1000)) {
      if (polls % 3 === 0) await get("/v1/me");
      tag = await get("/v1/overview", { "if-none-match": tag });
    }
    await client.close();
  }
  const dashboards = Promise.all(Array.from({ length: n }, (_, i) => dashboard(i)));
  return () => ((open = false), dashboards);
}
