// A stand-in provider for Claude Code and Codex, which counts requests in flight. It passes
// opencode's on to the stand-in in e2e/, and counts those too.
//
// The prompt "job:main" starts three subagents. Any other gets a short answer.
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

/** Long enough for requests that were wrongly let through together to overlap. */
const THINK_MS = 400;
const SUBAGENTS = ["one", "two", "three"];

const event = (type, fields) => `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`;
const fansOut = (history) => JSON.stringify(history).includes("job:main");

function claudeEvents(body, { subagent }) {
  const starts = !subagent && fansOut(body.messages) && !body.messages.some(({ role }) => role === "assistant");
  const task = (name) => [
    { type: "tool_use", id: `toolu_${name}`, name: "Agent", input: {} },
    { type: "input_json_delta", partial_json: JSON.stringify({ description: name, prompt: `job:${name}`, subagent_type: "general-purpose" }) },
  ];
  const blocks = starts ? SUBAGENTS.map(task) : [[{ type: "text", text: "" }, { type: "text_delta", text: "all done" }]];
  const usage = { input_tokens: 1, output_tokens: 1 };
  return [
    event("message_start", { message: { id: `msg_${crypto.randomUUID()}`, type: "message", role: "assistant", model: body.model, content: [], usage } }),
    ...blocks.flatMap(([content_block, delta], index) => [
      event("content_block_start", { index, content_block }),
      event("content_block_delta", { index, delta }),
      event("content_block_stop", { index }),
    ]),
    event("message_delta", { delta: { stop_reason: starts ? "tool_use" : "end_turn" }, usage }),
    event("message_stop"),
  ];
}

function codexEvents(body, { subagent }, subagentsAnswered) {
  const call = (name, input) => ({ type: "function_call", call_id: crypto.randomUUID(), namespace: "collaboration", name, arguments: JSON.stringify(input) });
  let items = [{ type: "message", role: "assistant", content: [{ type: "output_text", text: "all done" }] }];
  if (!subagent && fansOut(body.input) && subagentsAnswered < SUBAGENTS.length) {
    items = body.input.some(({ type }) => type === "function_call")
      ? [call("wait_agent", { timeout_ms: 10_000 })]
      : SUBAGENTS.map((name) => call("spawn_agent", { task_name: name, message: `job:${name}`, fork_turns: "none" }));
  }
  return [
    event("response.created", { response: { id: "r" } }),
    ...items.map((item) => event("response.output_item.done", { item })),
    event("response.completed", { response: { id: "r", usage: { input_tokens: 1, output_tokens: 1, total_tokens: 2 } } }),
  ];
}

/**
 * `opencodeModel` is from e2e/model.js. A test may set `beforeAnswer`, which is called for each
 * request, and `midway`, a promise that holds each answer after its first event.
 */
export async function startProvider(opencodeModel) {
  let open = 0;
  const server = createServer(async (incoming, response) => {
    const { url, headers } = incoming;
    const sent = await text(incoming).catch(() => "");
    if (url.includes("count_tokens")) return response.end('{"input_tokens":10}');
    const agent = { "/v1/messages": "claude", "/v1/responses": "codex" }[url.split("?")[0]] ?? (url.endsWith("/chat/completions") && "opencode");
    if (!agent || !sent) return response.writeHead(404).end();

    const subagent = headers["x-claude-code-agent-id"] ?? (headers["x-openai-subagent"] && headers["thread-id"]) ?? (headers["x-opencode-parent-session-id"] && headers["x-opencode-session-id"]);
    const request = { agent, subagent, headers, answered: false };
    provider.requests.push(request);
    provider.peak = Math.max(provider.peak, ++open);
    await Promise.race([answer(request, url, sent, response), once(response, "close")]);
    open--;
    response.end();
  }).listen(0, "127.0.0.1");

  async function answer(request, url, sent, response) {
    await Promise.all([sleep(THINK_MS), provider.beforeAnswer?.()]);
    const [first, ...rest] = await {
      claude: () => claudeEvents(JSON.parse(sent), request),
      codex: () => codexEvents(JSON.parse(sent), request, provider.subagentsAnswered("codex")),
      opencode: async () => [await (await fetch(opencodeModel.url + url, { method: "POST", body: sent })).text()],
    }[request.agent]();
    response.writeHead(200, { "content-type": "text/event-stream" }).write(first);
    request.begun = true;
    await provider.midway;
    response.write(rest.join(""));
    request.answered = !response.destroyed;
  }

  await once(server, "listening");
  const provider = {
    url: `http://127.0.0.1:${server.address().port}`,
    requests: [],
    /** The most requests that were ever in flight at once. */
    peak: 0,
    subagentsAnswered: (agent) => new Set(provider.requests.filter((r) => r.agent === agent && r.subagent && r.answered).map((r) => r.subagent)).size,
    stop: () => server.close().closeAllConnections(),
  };
  return provider;
}
