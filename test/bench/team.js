// A team's work in real opencode, against a provider that refuses above a limit.
//
// Usage: node test/bench/team.js [LINE...] [ROW...] [SHAPE...]
//   LINE   1.19 or 2.x; both by default
//   ROW    a name from team-limiters.js; by default all for "day", else "subagent" and "request"
//   SHAPE  a name from team-shapes.js, or "shapes" for all but "day", which is the default
//
// The columns:
//   all done          from the first main session's prompt until the provider's last answer
//   ratio             that time over capsvc's per request or, without that row, over the first row's
//   provider in use   the time spent on accepted requests, over the limit times "all done"
//   429s              requests that the provider refused; it sends no Retry-After
//   failed subagents  those that opencode gave up on before the provider had accepted all their requests
//   worst wait        the longest time from sending a short prompt to opencode until the provider accepted
//                     its request. That includes opencode's own work, any queue, and any 429s and retries
//   most begun        the most subagents at once between their first request and the end of their last
import { lines } from "../e2e/opencode.js";
import { heading, row } from "./measure.js";
import { limiters } from "./team-limiters.js";
import { shapes } from "./team-shapes.js";
import { trial } from "./team-trial.js";

const [lineNames, rowNames, shapeNames] = [lines.map((line) => line.name), Object.keys(limiters(1)), Object.keys(shapes)];
const words = process.argv.slice(2).flatMap((word) => (word === "shapes" ? shapeNames.filter((name) => name !== "day") : word));
const known = [...lineNames, ...rowNames, ...shapeNames, "shapes"];
const unknown = words.find((word) => !known.includes(word));
if (unknown) throw new Error(`there is no line, row or shape "${unknown}"; choose from ${known.join(", ")}`);

function picked(names, byDefault) {
  const named = names.filter((name) => words.includes(name));
  return named.length ? named : byDefault;
}

const seconds = (ms, digits) => (ms === Infinity ? "never answered" : `${(ms / 1000).toFixed(digits)} s`);

async function table(line, shape) {
  const isDay = shape === shapes.day;
  const rows = limiters(shape.limit);
  const results = new Map();
  for (const name of picked(rowNames, isDay ? rowNames : ["subagent", "request"])) {
    results.set(name, await trial(line, rows[name], shape));
    console.error(`${rows[name].title}: ${seconds(results.get(name).doneMs, 1)}`);
  }
  const base = results.get("request") ?? [...results.values()][0];
  const columns = {
    "all done": ({ doneMs }) => seconds(doneMs, 1),
    ratio: ({ doneMs }) => `${(doneMs / base.doneMs).toFixed(2)}x`,
    "provider in use": ({ inUse }) => `${Math.round(100 * inUse)}%`,
    "429s": ({ refused }) => refused,
    "failed subagents": ({ failed }) => failed,
    "worst wait of a prompt": ({ worstWaitMs }) => seconds(worstWaitMs, 2),
    ...(!isDay && { "most begun at once": ({ mostBegun }) => mostBegun }),
  };
  heading(`${shape.title}, opencode ${line.name}`, ...Object.keys(columns));
  for (const [name, result] of results) row(rows[name].title, ...Object.values(columns).map((cell) => cell(result)));
  console.log();
}

for (const shape of picked(shapeNames, ["day"])) {
  for (const name of picked(lineNames, lineNames)) await table(lines[lineNames.indexOf(name)], shapes[shape]);
}
