// The team benchmark's workloads. Every model request, a main session's too, takes `requestMs`.

const day = {
  title: "a team's day",
  /** Requests that the provider takes at once. */
  limit: 3,
  /** opencode processes, each with its own user and one main session that starts the subagents. */
  processes: 2,
  subagents: 6,
  /** If not 0, each subagent only starts so many of its own, which do the work. */
  nested: 0,
  /** A working subagent's requests, with a tool call between each and the next. */
  requests: 4,
  requestMs: 1000,
  toolMs: 1500,
  /** When a person sends a short prompt, in a new session. They go to each process in rotation. */
  promptsAtMs: [4000, 8000, 12_000],
  /** Added between the plugin and capsvc. */
  roundTripMs: 0,
};

const small = { ...day, subagents: 3, promptsAtMs: [4000] };

export const shapes = {
  day,
  "short-tools": { ...small, title: "almost no tool time", toolMs: 0 },
  "long-tools": { ...small, title: "30 s tools", requests: 2, toolMs: 30_000 },
  nested: { ...small, title: "nested subagents", subagents: 2, nested: 2, requests: 2 },
  "limit-1": { ...small, title: "a limit of 1", limit: 1, subagents: 2, requests: 3 },
  "fan-out": { ...small, title: "a fan-out of 300", processes: 1, subagents: 300, requests: 2, requestMs: 200, toolMs: 0 },
  five: { ...small, title: "five processes", processes: 5, subagents: 2, requests: 3 },
  distant: { ...small, title: "50 ms to capsvc and back, and almost no tool time", toolMs: 0, roundTripMs: 50 },
};
