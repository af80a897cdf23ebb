// Runs the table of protocol cases, which the Go client runs too, against the plugin's loop.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { json } from "node:stream/consumers";
import { describe, mock, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Keeper } from "../../plugin/src/keeper.js";
import { readSettings } from "../../plugin/src/options.js";
import { Service } from "../../plugin/src/service.js";
import { throttleOf } from "../../plugin/src/throttle.js";
import { TIMES } from "../../plugin/src/times.js";
import { until } from "../support/servers.js";
import { serve } from "./proxy.js";

const table = JSON.parse(readFileSync(new URL("../protocol/cases.json", import.meta.url)));
const LOSSES = { token: "refused", request: "refused", outage: "gave up", evicted: "evicted", cancelled: "ended" };

/** A ticket's state in the table's words. */
function stateOf({ state, loss, failure, status }) {
  if (state === "finished") return LOSSES[loss?.kind];
  return state === "held" ? state : (failure?.kind ?? status?.state);
}

function checkCall(step, call, previous) {
  assert.equal(call.verb, step.call);
  if (previous) assert.equal(call.body.id, previous.body.id);
  const waitMs = call.body.wait_ms ?? 0;
  if ("parks" in step) assert.ok(step.parks ? waitMs > 0 && waitMs <= 10_000 : waitMs === 0, `wait_ms is ${waitMs}`);
  const gapMs = call.at - previous?.at;
  if (step.after_ms) assert.ok(gapMs >= step.after_ms[0] && gapMs <= step.after_ms[1], `it came after ${gapMs} ms`);
  for (const [field, value] of Object.entries(step.body ?? {})) assert.equal(call.body[field], value ?? undefined, field);
}

async function respond(response, answer) {
  await sleep(answer.delay_ms ?? 0);
  if (answer.close) response.destroy();
  else response.writeHead(answer.status, answer.headers).end(answer.text ?? JSON.stringify(answer.json));
}

async function runCase(t, { steps, max_outage_ms = TIMES.giveUpMs, no_slot, ticket: extra }, each) {
  const calls = [];
  const url = await serve(t, async (request, response) => {
    calls.push({ at: Number(request.headers["x-sent-at"]), verb: request.url.replace("/v1/", ""), body: await json(request), response });
  });
  const { pool, user, user_cap: userCap, ...rest } = { ...table.ticket, ...extra };
  const settings = readSettings({ url, user }, {});
  const fields = { ...rest, settings, userCap, pool: new Service(settings, () => {}).pool(pool) };
  const keeper = new Keeper({ ...TIMES, giveUpMs: max_outage_ms });
  const ticket = no_slot ? undefined : keeper.enqueue(fields);
  t.after(() => ticket?.update({ state: "finished", loss: { kind: "cancelled" } }));

  let taken = 0;
  for (const step of steps) {
    const throttle = step.response && throttleOf({ status: step.response.status, headers: new Headers(step.response.headers) });
    if (step.call) {
      const call = await until(() => calls[taken], `a call to ${step.call}`, 10_000);
      checkCall(step, call, calls[taken++ - 1]);
      if (step.answer) await respond(call.response, table.answers[step.answer === "EACH" ? each : step.answer]);
    } else if (step.expect) {
      await until(() => stateOf(ticket) === step.expect, `the state ${step.expect}`, 10_000);
    } else if (step.do === "release") {
      void keeper.release(ticket, throttle);
    } else if (step.do === "report") {
      keeper.report(fields, throttle);
    } else {
      assert.ok(step.quiet_ms, `unknown step ${JSON.stringify(step)}`);
      await sleep(step.quiet_ms);
      assert.equal(calls[taken]?.verb, undefined);
    }
  }
}

describe("protocol cases", { concurrency: 6 }, () => {
  // Pauses are measured where the calls start, since a busy machine delays their arrival unevenly.
  const real = fetch;
  mock.method(globalThis, "fetch", (url, init) => real(url, { ...init, headers: { ...init.headers, "x-sent-at": performance.now() } }));

  for (const protocolCase of table.cases) {
    for (const each of protocolCase.each ?? [undefined]) {
      test(each ? `${protocolCase.name}: ${each}` : protocolCase.name, (t) => runCase(t, protocolCase, each));
    }
  }
});
