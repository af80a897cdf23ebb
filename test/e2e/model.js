// A stand-in for an OpenAI-compatible provider. It follows scripts, and counts requests in flight.
//
// A prompt names a job, as in "job:alpha". The job's nth request gets the nth step of
// its script, and a short answer once the script has run out.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

/** Long enough for requests that were wrongly let through together to overlap. */
const THINK_MS = 60;

function jobOf(body) {
  if (/title generator|Generate a title|only the title/i.test(JSON.stringify(body.messages.slice(0, 2)))) return "title";
  const said = JSON.stringify(body.messages.filter((message) => message.role === "user"));
  const last = body.messages.at(-1);
  if (!body.tools?.length || (last.role === "user" && /summarize/i.test(JSON.stringify(last)))) return "compaction";
  return [...said.matchAll(/job:([\w.]+)/g)].at(-1)?.[1];
}

/** Gives a tool call in the words of whichever opencode line offered `tools`. */
function toolCall(call, tools) {
  const offers = (name) => tools.some((tool) => tool.function.name === name);
  if (call.shell) return [offers("bash") ? "bash" : "shell", { command: call.shell, description: "a command" }];
  const { job, agent = "worker", background, resume } = call;
  const common = { description: `do ${job}`, prompt: `job:${job}`, background };
  if (offers("subagent")) return ["subagent", { ...common, agent, sessionID: resume }];
  return ["task", { ...common, subagent_type: agent, task_id: resume }];
}

/**
 * A step may have `after` (a promise awaited before answering), `ms` (how long to think), `status` (an HTTP error) with `headers`,
 * `midway` (a promise awaited after the first words), `broken` (the connection closes there),
 * `calls` (`{job, agent, background, resume, id}` or `{shell}`), and
 * `linger` (a promise awaited between the calls and the end of the stream).
 */
async function answer(step, body, response) {
  await Promise.all([step.after, sleep(step.ms ?? THINK_MS)]);
  if (step.status) {
    response.writeHead(step.status, { "content-type": "application/json", ...(step.headers ?? { "retry-after": "1" }) });
    return JSON.stringify({ error: { message: "the stand-in refuses" } });
  }
  const chunk = (delta, finish_reason = null) =>
    `data: ${JSON.stringify({ id: "c", object: "chat.completion.chunk", choices: [{ index: 0, delta, finish_reason }] })}\n\n`;
  response.writeHead(200, { "content-type": "text/event-stream" });
  if (step.midway || step.broken) {
    response.write(chunk({ role: "assistant", content: "well" }));
    await (step.midway ?? sleep(THINK_MS));
    if (step.broken) response.destroy();
  }
  const { calls } = step;
  if (!calls) response.write(chunk({ role: "assistant", content: "done" }));
  calls?.forEach((call, index) => {
    const [name, input] = toolCall(call, body.tools);
    const id = call.id ?? `call_${crypto.randomUUID()}`;
    response.write(chunk({ tool_calls: [{ index, id, type: "function", function: { name, arguments: JSON.stringify(input) } }] }));
  });
  response.write(chunk({}, calls ? "tool_calls" : "stop"));
  await step.linger;
  return "data: [DONE]\n\n";
}

/** Starts the model. A provider's base URL is `${url}/NAME/v1`. */
export async function startModel() {
  const scripts = new Map();
  const requests = [];
  const open = new Set();
  const server = createServer(async (incoming, response) => {
    const body = await json(incoming).catch(() => undefined);
    if (!body) return;
    if (open.size >= model.limit) {
      model.refused++;
      return response.end(await answer({ status: 429, ms: 0, headers: {} }, body, response));
    }
    const job = jobOf(body);
    const request = {
      job,
      provider: incoming.url.split("/")[1],
      session: incoming.headers["x-opencode-session-id"],
      child: "x-opencode-parent-session-id" in incoming.headers,
      slot: incoming.headers["x-capsvc-within"],
      text: JSON.stringify(body.messages),
      whole: JSON.stringify([incoming.headers, body]),
      at: performance.now(),
    };
    const step = scripts.get(job)?.[requests.filter((earlier) => earlier.job === job).length] ?? {};
    requests.push(request);
    open.add(request);
    request.beside = [...open];
    response.on("close", () => open.delete(request));
    const last = await answer(step, body, response);
    open.delete(request);
    response.end(last);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const subagents = (request) => request.child;
  const model = {
    /** Above so many at once, a request gets a 429 and is no part of `requests`. */
    limit: Infinity,
    refused: 0,
    url: `http://127.0.0.1:${server.address().port}`,
    requests,
    script: (job, ...steps) => scripts.set(job, steps),
    /** The requests of one job. */
    of: (job) => requests.filter((request) => request.job === job),
    /** The jobs of subagents, in the order of their first requests. */
    started: () => [...new Set(requests.filter(subagents).map((request) => request.job))],
    /** The jobs with a request in flight now. */
    running: (counts = subagents) => [...open].filter(counts).map((request) => request.job),
    /** The most requests that were ever in flight at once. */
    peak: (counts = subagents) => Math.max(0, ...requests.map((request) => request.beside.filter(counts).length)),
    stop: () => server.close().closeAllConnections(),
  };
  return model;
}
