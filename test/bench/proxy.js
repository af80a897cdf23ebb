// capsvc proxy --team, on real Redis, beside HAProxy. The caller and the stand-in model are this
// process, so they share a clock. The arguments pick workloads.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { Agent, createServer, request } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { brotliCompressSync, constants, gzipSync } from "node:zlib";
import { pluginDir, scratchDir } from "../e2e/opencode.js";
import { startCapsvc, startCapsvcProxy, startRedis } from "../support/servers.js";
import { chosen, figure, heading, median, now, quantile, residentMB, row, times } from "./measure.js";
import { haproxy } from "./team-limiters.js";

const CAP = 4;
const TOKENS = ["1111456789abcdef0123456789abcdef", "2222456789abcdef0123456789abcdef"];
const MAIN_AGENT = { "x-claude-code-session-id": "s" };
const SIZES = { "1 KB": 1_000, "1 MB": 1_000_000 };

/** A conversation in messages of 1 KB. The model's name comes last, where it costs the most to find. */
function prompt(bytes) {
  const message = { role: "user", content: 'a line of "code", as a tool gives it\n'.repeat(24) };
  return Buffer.from(JSON.stringify({ messages: times(bytes / 1000, () => message), tools: [{ name: "Read" }], model: "m" }));
}

/** A megabyte in each other shape that the proxy reads, with its headers. Repeated text would flatter it, so these are code or random. */
async function otherBodies() {
  const json = (fields) => Buffer.from(JSON.stringify({ ...fields, tools: [{ name: "Read" }], model: "m" }));
  const said = (block) => json({ messages: [{ role: "user", content: [block] }] });
  const pluginSource = readdirSync(join(pluginDir, "src")).map((name) => readFileSync(join(pluginDir, "src", name), "utf8"));
  const code = "".padEnd(1_000_000, pluginSource.join(""));
  const lines = json({ messages: code.match(/[^]{1,1000}/g).map((content) => ({ role: "user", content })) });
  const form = new FormData();
  form.set("file", new Blob([randomBytes(1_000_000)]));
  form.set("model", "m");
  const encoded = new Response(form);
  return {
    "a main agent's screenshot": [said({ type: "image", source: { data: randomBytes(750_000).toString("base64") } }), MAIN_AGENT],
    "a main agent's paste": [said({ type: "text", text: code }), MAIN_AGENT],
    "a script's one string": [json({ input: code })],
    "a form": [Buffer.from(await encoded.arrayBuffer()), Object.fromEntries(encoded.headers)],
    gzip: [gzipSync(lines), { "content-encoding": "gzip" }],
    // The window is too small to find the code's repeats, as gzip's is.
    Brotli: [brotliCompressSync(lines, { params: { [constants.BROTLI_PARAM_LGWIN]: 16 } }), { "content-encoding": "br" }],
  };
}

/** Thinks for `?ms`, then sends `?chunks` lines 5 ms apart, each with the time. */
async function startModel() {
  const server = createServer(async (incoming, response) => {
    const { ms, chunks = 1 } = Object.fromEntries(new URL(incoming.url, "http://model").searchParams);
    await new Promise((resolve) => incoming.resume().on("end", resolve));
    if (ms) await sleep(Number(ms), undefined, { ref: false });
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (let i = 1; i < chunks; i++, await sleep(5)) response.write(`${now()}\n`);
    response.end(`${now()}\n`);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  return { url: `http://127.0.0.1:${server.address().port}`, stop: () => server.close().closeAllConnections() };
}

/** Each gives a URL, and the process behind it. */
const fronts = {
  direct: async (model) => model,
  async haproxy(model, own) {
    let pid;
    const { providerURL } = await haproxy(CAP).start(model, {}, (server) => (pid = own(server).pid));
    return { url: providerURL, pid };
  },
  async capsvc(model, own) {
    const tokens = join(scratchDir("tokens"), "tokens");
    writeFileSync(tokens, TOKENS.map((token, i) => `${token} dev-${i}\n`).join(""));
    const flags = ["--cap", CAP, "--per", "request", "--tokens-file", tokens];
    const service = own(await startCapsvc(["--redis", own(await startRedis()).url, ...flags]));
    return own(await startCapsvcProxy(["--team", "--url", service.url, "--pool", "p", "--upstream", model.url]));
  },
};

/** Runs `measure(send, pid)` behind a fresh front. `send` gives the time to the first byte, and each chunk's delay. */
async function behind(front, measure) {
  const servers = [];
  const own = (server) => (servers.unshift(server), server);
  const { url, pid } = await fronts[front](own(await startModel()), own);
  const agent = new Agent({ keepAlive: true });
  const send = (query, body, { user = 0, headers } = {}) =>
    new Promise((resolve, reject) => {
      const sentAt = now();
      const options = { method: "POST", agent, headers: { "x-api-key": TOKENS[user], ...headers } };
      const outgoing = request(`${url}/v1/messages?${query}`, options, (response) => {
        const result = { firstByte: now() - sentAt, delays: [] };
        response.on("data", (chunk) => result.delays.push(now() - parseFloat(chunk)));
        response.on("end", () => (response.statusCode === 200 ? resolve(result) : reject(new Error(`${front}: ${response.statusCode}`))));
      });
      outgoing.on("error", reject).end(body);
    });
  try {
    await send("", prompt(1000)); // sits out a new pool's recovery pause
    return await measure(send, pid);
  } finally {
    agent.destroy();
    for (const server of servers) await server.stop();
  }
}

async function compare(title, target, measure, show) {
  const capsvc = await behind("capsvc", measure);
  row(title, target, show(capsvc), show(await behind("haproxy", measure)));
}

/** `measure` gives times, which are shown less those with no proxy. */
async function compareAdded(title, target, measure) {
  const direct = await behind("direct", measure);
  const added = (values, q) => (quantile(values, q) - median(direct)).toFixed(2);
  await compare(title, target, measure, (values) => `${added(values, 0.5)} ms (p95 ${added(values, 0.95)})`);
}

const firstBytes = (body, options) => async (send) => {
  const values = [];
  for (let i = 0; i < 300; i++, await sleep(5)) values.push((await send("", body, options)).firstByte);
  return values;
};

const workloads = {
  async latency() {
    for (const [size, bytes] of Object.entries(SIZES)) await compareAdded(`added before the first byte, ${size}`, "under 3 ms", firstBytes(prompt(bytes)));
    await compareAdded("the same from Claude Code's main agent, whose last message is read", "under 3 ms", firstBytes(prompt(SIZES["1 MB"]), { headers: MAIN_AGENT }));
  },
  async bodies() {
    for (const [shape, [body, headers]] of Object.entries(await otherBodies())) {
      await compareAdded(`added before the first byte, 1 MB as ${shape}`, "under 3 ms", firstBytes(body, { headers }));
    }
  },
  chunks: () => compareAdded("added to each streamed chunk", "under 1 ms", async (send) => (await send("chunks=500", prompt(1000))).delays),
  async throughput() {
    for (const [size, bytes] of Object.entries(SIZES)) {
      const measure = async (send) => {
        const [body, began] = [prompt(bytes), now()];
        await Promise.all(times(10 * CAP, () => send("ms=1000", body)));
        return (10 * CAP * 1000) / (now() - began);
      };
      await compare(`requests finished at cap ${CAP}, 1 s each, ${size}`, "98% of HAProxy's", measure, (rate) => `${rate.toFixed(3)} a second`);
    }
  },
  fairness() {
    const measure = async (send) => {
      for (let i = 0; i < 100; i++) send("ms=1000", prompt(1000)).catch(() => {});
      await sleep(300);
      return (await send("", prompt(1000), { user: 1 })).firstByte;
    };
    return compare("one person's wait behind another's 100, 1 s each", "one request", measure, (ms) => `${(ms / 1000).toFixed(1)} s`);
  },
  memory() {
    const measure = async (send, pid) => {
      const body = prompt(100_000);
      let failure;
      for (let i = 0; i < 1000 + CAP; i++, await sleep(1)) send("ms=600000", body).catch((error) => (failure = error));
      let most = 0;
      for (let i = 0; i < 150; i++, await sleep(200)) most = Math.max(most, residentMB(pid));
      if (failure) throw failure;
      return most;
    };
    return compare("1,000 waiting with 100 KB bodies, most in 30 s", "under 250 MB", measure, (mb) => `${figure(mb)} MB`);
  },
};

heading("", "target", "capsvc proxy", "HAProxy");
for (const workload of chosen(workloads)) await workload();
