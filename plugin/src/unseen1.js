// Guesses, in opencode 1.19, when an answer has ended that did not come through fetch, such as one
// over a WebSocket. The session's next request or its end says so too, but a subagent that waits
// for a subagent of its own gets to neither until it has given way.

/** @import { Gate } from "./gate.js" */
/** @import { Event } from "./opencode1.js" */
/** @import { ModelRequest } from "./request.js" */

/** An answer that has called its tools, and then adds nothing for so long, has ended. */
const QUIET_MS = 1000;

export class UnseenAnswers {
  /** The tool calls whose arguments are still arriving, and the timer. @type {WeakMap<ModelRequest, {pending: Set<string>, quiet?: NodeJS.Timeout}>} */
  #answers = new WeakMap();
  #gate;

  /** @param {Gate} gate */
  constructor(gate) {
    this.#gate = gate;
  }

  /** @param {Event} event */
  follow({ type, properties: { sessionID, part, status } }) {
    const request = this.#gate.requestOf(part?.sessionID ?? sessionID);
    if (request?.state !== "in flight" || request.sent) return;
    const answer = this.#answers.get(request) ?? { pending: new Set() };
    this.#answers.set(request, answer);
    if (type === "session.status" && status.type === "retry") request.end();
    if (type === "message.part.delta") answer.quiet?.refresh();
    if (type !== "message.part.updated" || part.type !== "tool") return;
    if (part.state.status === "pending") answer.pending.add(part.id);
    else if (!answer.pending.delete(part.id)) return;
    clearTimeout(answer.quiet);
    answer.quiet = answer.pending.size ? undefined : setTimeout(() => request.end(), QUIET_MS).unref();
  }
}
