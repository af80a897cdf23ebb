// An HTTP proxy in front of capsvc that records calls, and misbehaves on demand.
import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { createServer, request as sendOn } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { text } from "node:stream/consumers";

/** Serves `handler` on loopback until the test ends, and gives the URL. */
export async function serve(t, handler) {
  return `http://${await listen(t, createServer(handler))}`;
}

/** A handler that passes each request on to `target`. */
export const forwardTo = (target) => (request, response) => {
  const { url, method, headers } = request;
  const sent = sendOn(new URL(url, target), { method, headers }, (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)));
  request.pipe(sent).on("error", () => response.destroy());
};

export const noOpenSSL = spawnSync("openssl", ["version"]).error && "no openssl";

/** The same over TLS, with a certificate that nobody trusts. */
export async function servePrivately(t, handler) {
  const args = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1 -keyout -".split(" ");
  const pem = execFileSync("openssl", args, { stdio: ["ignore", "pipe", "ignore"], encoding: "utf8" });
  const url = `https://${await listen(t, createSecureServer({ key: pem, cert: pem }, handler))}`;
  return { url, certificate: pem.slice(pem.indexOf("-----BEGIN CERTIFICATE")) };
}

async function listen(t, server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `127.0.0.1:${server.address().port}`;
}

/**
 * Starts a proxy that is stopped with the test. Set `meddle(call, response)` to delay a call, or
 * to answer it and give true. A call is `{verb, body, client, open}`. `prefix` is stripped from paths.
 * Polls of /v1/me are no part of `calls`, and pass `meddleInPolls` instead.
 */
export async function startProxy(t, target, prefix = "") {
  const proxy = { calls: [], parked: () => proxy.calls.filter((call) => call.open && call.body.wait_ms > 0) };
  const url = await serve(t, async (request, response) => {
    const hangUp = new AbortController();
    try {
      const body = (await text(request)) || undefined;
      const call = { verb: request.url.split("/").at(-1), body: body && JSON.parse(body), client: request.headers["x-capsvc-client"], open: true, at: performance.now() };
      if (body) proxy.calls.push(call);
      response.on("close", () => {
        call.open = false;
        hangUp.abort();
      });
      if (!request.url.startsWith(`${prefix}/v1/`)) return response.writeHead(404).end();
      if (await (body ? proxy.meddle : proxy.meddleInPolls)?.(call, response)) return;
      const headers = { authorization: request.headers.authorization ?? "", "x-capsvc-client": call.client ?? "" };
      const answer = await fetch(target + request.url.slice(prefix.length), { method: request.method, headers, body, signal: hangUp.signal });
      call.answer = await answer.json();
      if (body) await proxy.beforeAnswer?.(call);
      call.open = false;
      response.writeHead(answer.status).end(JSON.stringify(call.answer));
    } catch {
      response.destroy();
    }
  });
  proxy.url = url + prefix;
  proxy.of = (verb) => proxy.calls.filter((call) => call.verb === verb);
  return proxy;
}

/** A `meddle` that closes the connection. */
export const down = (call, response) => response.destroy();

/** A `meddle` that never answers. */
export const silent = () => new Promise(() => {});

/** A `meddle` that cuts each call after `ms`. */
export const cutAfter = (ms) => (call, response) => void setTimeout(() => (call.cut = call.open) && response.destroy(), ms).unref();

/** A `meddle` that answers every call itself. */
export const answerWith = (status, body) => (call, response) =>
  response.writeHead(status).end(typeof body === "string" ? body : JSON.stringify(body));

/** Has the connections of the polls and of the first call lead to a replica that has lost Redis. Gives them. */
export function stickToBrokenReplica(proxy) {
  const broken = new Set();
  proxy.meddleInPolls = (call, { socket }) => void broken.add(socket);
  proxy.meddle = (call, response) => {
    if (proxy.calls.length === 1) broken.add(response.socket);
    return broken.has(response.socket) && answerWith(503, { error: "redis_unreachable", message: "away" })(call, response);
  };
  return broken;
}
