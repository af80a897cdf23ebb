// The team benchmark measures what it says, on a workload small enough to work out by hand.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { lines } from "../e2e/opencode.js";
import { limiters } from "./team-limiters.js";
import { shapes } from "./team-shapes.js";
import { trial } from "./team-trial.js";

const shape = { ...shapes.day, limit: 1, processes: 1, subagents: 2, requests: 2, toolMs: 0, promptsAtMs: [0] };
const { none, haproxy } = limiters(shape.limit);

test("with no limiter the provider refuses requests", async () => {
  assert.ok((await trial(lines[0], none, shape)).refused > 0);
});

test("behind HAProxy it refuses none, and is busy for seven requests", { skip: spawnSync("haproxy", ["-v"]).error && "no haproxy" }, async () => {
  const { refused, failed, inUse, doneMs } = await trial(lines[0], haproxy, shape);
  assert.deepEqual({ refused, failed }, { refused: 0, failed: 0 });
  assert.ok(inUse <= 1 && inUse * doneMs > 6.9 * shape.requestMs, `${inUse} of ${doneMs} ms`);
});
