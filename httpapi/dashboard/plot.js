// Step plots of a pool's history. Slots and waiters each get a chart with a scale of
// its own, because a long queue would flatten a cap of four.
import { instantiate, setText } from "./dom.js";
import { count } from "./format.js";
import { keptMS } from "./history.js";

/** @import { Sample } from "./history.js" */

// The chart's viewBox.
const width = 1000;
const height = 100;

/**
 * @param {HTMLElement} container
 * @param {"held" | "waiting"} series
 * @param {string} title
 * @returns {(samples: Sample[], now: number, leastTop: number) => void}
 */
export function chart(container, series, title) {
  const parts = instantiate("chart");
  parts.root.className = series;
  setText(parts.title, title);
  container.append(parts.root);

  return (samples, now, leastTop) => {
    const minutes = Math.ceil(Math.min(Math.max(now - samples[0].at, 1), keptMS) / 60_000);
    const steps = samples.map(({ at, counts }, i) => ({
      from: position(at, now, minutes),
      to: position(samples[i + 1]?.at ?? now, now, minutes),
      value: counts?.[series],
    }));
    const shown = steps.filter(({ to }) => to > 0);
    const peak = Math.max(0, ...shown.map(({ value }) => value ?? 0));
    const { outline, area } = trace(shown, Math.max(peak, leastTop));
    parts.outline.setAttribute("d", outline);
    parts.area.setAttribute("d", area);
    parts.chart.setAttribute("aria-label", `${title} over the last ${minutes} min: peak ${peak}`);
    setText(parts.scale, `peak ${count(peak)}`);
    setText(parts.start, `${minutes} min ago`);
  };
}

/**
 * @param {number} at
 * @param {number} now
 * @param {number} minutes
 */
const position = (at, now, minutes) => Math.max(0, Math.round(width * (1 - (now - at) / (minutes * 60_000))));

/**
 * The SVG paths of some steps and of the area under them, broken where a value is unknown.
 * @param {{from: number, to: number, value?: number}[]} steps
 * @param {number} top
 */
function trace(steps, top) {
  let outline = "";
  let area = "";
  steps.forEach(({ from, to, value }, i) => {
    if (value === undefined) return;
    const y = Math.round(height * (1 - value / top));
    outline += steps[i - 1]?.value === undefined ? `M${from} ${y}H${to}` : `V${y}H${to}`;
    area += `M${from} ${height}V${y}H${to}V${height}z`;
  });
  return { outline, area };
}
