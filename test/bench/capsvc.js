// capsvc clients for the benchmarks: HTTP/1.1 and JSON, on one kept-alive connection each.
import { randomUUID } from "node:crypto";
import { createConnection } from "node:net";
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

const buffer = Buffer.alloc(4096);

/** Like `connect`, straight on a socket, as load generators do. It reads only a ticket's short answers. */
export function connectBare(url) {
  const { host, hostname, port } = new URL(url);
  let received = "";
  let answer;
  const callback = (size) => {
    received += buffer.toString("latin1", 0, size);
    const body = received.indexOf("\r\n\r\n") + 4;
    if (body < 4 || received.length < body + Number(/Content-Length: (\d+)/.exec(received)[1])) return;
    if (!received.startsWith("HTTP/1.1 2")) throw new Error(received);
    answer(received.slice(body));
    received = "";
  };
  const socket = createConnection({ host: hostname, port, noDelay: true, onread: { buffer, callback } });
  return (method, path, body) =>
    new Promise((resolve) => {
      const text = JSON.stringify(body);
      answer = resolve;
      socket.write(`${method} ${path} HTTP/1.1\r\nHost: ${host}\r\nContent-Length: ${Buffer.byteLength(text)}\r\n\r\n${text}`);
    });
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
