// What stands between opencode and the provider in each row of the team benchmark.
//
// `start(provider, shape, own)` passes each server that it starts through `own`. It gives the
// URL that opencode takes for the provider's, and capsvc's if the plugin is to be loaded.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { scratchDir } from "../e2e/opencode.js";
import { freePort, launch, startCapsvc, startRedis, until } from "../support/servers.js";

/** What somebody might guess who does not know the provider's limit. */
const WRONG_GUESS = 8;

const none = { title: "no limiter", start: async (provider) => ({ providerURL: provider.url }) };

export const haproxy = (maxconn) => ({
  title: `HAProxy, \`maxconn ${maxconn}\``,
  async start(provider, _, own) {
    const port = await freePort();
    const config = join(scratchDir("haproxy"), "haproxy.cfg");
    writeFileSync(
      config,
      `listen provider
        mode http
        option http-no-delay
        bind 127.0.0.1:${port}
        timeout connect 5s
        timeout queue 1h
        timeout client 1h
        timeout server 1h
        server provider ${new URL(provider.url).host} maxconn ${maxconn}
        monitor-uri /ready\n`,
    );
    own(launch("haproxy", ["-db", "-f", config], { stdio: "inherit", env: { PATH: `${process.env.PATH}:/usr/sbin` } }));
    const providerURL = `http://127.0.0.1:${port}`;
    await until(() => fetch(`${providerURL}/ready`).catch(() => false), "HAProxy to listen");
    return { providerURL };
  },
});

const capsvc = (...flags) => ({
  title: `capsvc \`${flags.join(" ")}\``,
  async start(provider, { roundTripMs }, own) {
    const redis = own(await startRedis());
    const service = own(await startCapsvc(["--redis", redis.url, ...flags]));
    const link = roundTripMs ? own(await startSlowLink(service.port, roundTripMs / 2)) : service;
    return { providerURL: provider.url, capsvcURL: link.url };
  },
});

/** Relays TCP to `port`, and delays every byte by `ms` in each direction. */
async function startSlowLink(port, ms) {
  const relay = (from, to) => {
    from.on("data", (bytes) => setTimeout(() => to.write(bytes), ms));
    from.on("close", () => setTimeout(() => to.end(), ms));
    from.on("error", () => {}); // "close" follows
  };
  const server = createServer({ noDelay: true }, (client) => {
    const service = connect({ port, host: "127.0.0.1", noDelay: true });
    relay(client, service);
    relay(service, client);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${server.address().port}`, stop: () => server.close() };
}

/** The rows, by the names that pick them, for a provider that allows `limit` requests at once. */
export const limiters = (limit) => ({
  none,
  haproxy: haproxy(limit),
  subagent: capsvc("--cap", limit),
  request: capsvc("--cap", limit, "--per", "request"),
  "haproxy-guess": haproxy(WRONG_GUESS),
  "request-guess": capsvc("--cap", WRONG_GUESS, "--per", "request"),
});
