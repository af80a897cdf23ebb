// The charts of a pool's history. They share one cursor, moved by the pointer or the arrow keys.
import { chart } from "./chart.js";
import { page, setText } from "./dom.js";
import { count, fineDuration } from "./format.js";

/** @import { Step, Usage } from "./api.js" */
/** @import { Timeline } from "./chart.js" */

const charts = [
  chart("Slots in use", count, [
    { title: "peak", style: "peak", peak: true, value: (step) => step.peak_held },
    { title: "mean", style: "mean", value: (step, ms) => step.held_ms / ms },
    { title: "cap", style: "cap", line: true, value: (step) => step.cap },
    { title: "learned limit", style: "limit", line: true, value: (step) => step.limit },
  ]),
  chart("Tickets waiting", count, [{ title: "peak", style: "waits", peak: true, value: (step) => step.peak_waiting }]),
  chart("Wait for a slot", fineDuration, [{ title: "95th percentile", style: "waits", value: (step) => step.wait_p95_ms }]),
  chart("Refused by the provider (429)", count, [{ title: "requests", style: "refusals", value: (step) => step.throttled }]),
];
page.charts.append(...charts.map(({ root }) => root));

const moments = new Intl.DateTimeFormat(undefined, { weekday: "short", day: "numeric", month: "short", hour: "numeric", minute: "2-digit" });

/** @type {Timeline} */
let timeline;
/**
 * The index of the step that the legends tell of.
 * @type {number | undefined}
 */
let cursor;

/**
 * @param {Usage} usage
 * @param {Step[]} series
 */
export function showCharts({ from_ms, to_ms, step_ms }, series) {
  // Steps may begin on round times, and so before the range does.
  const start = series[0].at_ms - Math.ceil((series[0].at_ms - from_ms) / step_ms) * step_ms;
  const byStart = new Map(series.map((step) => [step.at_ms, step]));
  const length = Math.ceil((Math.max(to_ms, series[series.length - 1].at_ms + 1) - start) / step_ms);
  timeline = { start, stepMS: step_ms, from: from_ms, to: to_ms, steps: Array.from({ length }, (_, i) => byStart.get(start + i * step_ms)) };
  for (const { draw } of charts) draw(timeline);
  point(cursor);
}

/** @param {number} [index] */
function point(index) {
  const { start, stepMS, steps } = timeline;
  cursor = index === undefined ? undefined : Math.max(0, Math.min(index, steps.length - 1));
  const from = start + (cursor ?? 0) * stepMS;
  setText(page.moment, cursor === undefined ? "Point at a chart to read its values." : moments.formatRange(from, from + stepMS));
  page.charts.classList.toggle("pointed", cursor !== undefined);
  page.charts.style.setProperty("--cursor", String((cursor ?? 0) / steps.length));
  page.charts.style.setProperty("--step", String(1 / steps.length));
  for (const { read } of charts) read(timeline, cursor);
}

for (const { canvas } of charts) {
  canvas.onpointermove = canvas.onpointerdown = ({ clientX }) => {
    const { left, width } = canvas.getBoundingClientRect();
    point(Math.floor(((clientX - left) / width) * timeline.steps.length));
  };
  // A finger leaves as it lifts, before anybody could read.
  canvas.onpointerleave = ({ pointerType }) => pointerType === "touch" || point();
}

page.charts.onblur = () => point();
page.charts.onkeydown = (event) => {
  const at = cursor ?? timeline.steps.length;
  const moves = new Map([["ArrowLeft", at - 1], ["ArrowRight", at + 1], ["Home", 0], ["End", Infinity], ["Escape", undefined]]);
  if (!moves.has(event.key) || event.altKey || event.metaKey) return;
  event.preventDefault();
  point(moves.get(event.key));
};
