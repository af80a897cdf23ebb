// The plugin's delays.

/** How long a project's work outlives an instance that opencode 2.x closes without shutting down, in case another takes over. */
export const HANDOVER_MS = 10_000;

/** Those that a test may shorten. */
export const TIMES = {
  /** A shorter wait is not worth a notice. */
  momentMs: 1500,
  /** The same for work that has waited before. */
  againMs: 5000,
  /** How often a wait is written to the log and to standard error, and how often it is drawn. */
  remindMs: 30_000,
  redrawMs: 2000,
  /** How often capsvc is asked about its pools. */
  pollMs: 5000,
  /** In an outage: when main sessions go on, the user gets a notice, "local" applies, and waiters fail. */
  awayMs: 1200,
  outageMs: 5000,
  fallBackMs: 15_000,
  giveUpMs: 300_000,
  /** How long to wait for opencode: for a session's parent, or for a sibling asked for earlier. */
  patienceMs: 5000,
  /** Esc stops siblings one by one. A slot freed sooner would start one that is about to be stopped. */
  stopMs: 250,
  /** No event reports a side request that is never sent, or on 2.x never connects. It keeps its slot for so long. */
  unseenTitleMs: 60_000,
  unseenSideMs: 300_000,
  /** How long a side request is remembered, in case it is sent again. */
  sideRetryMs: 300_000,
  /** How long an exit waits for capsvc to take the releases, and for opencode to put titles back. */
  exitMs: 2000,
};
