// One chart: some series over a timeline, as steps, with a scale, an axis and a legend.
import { instantiate, setText } from "./dom.js";

/** @import { Step } from "./api.js" */

/**
 * @typedef {object} Timeline
 * @property {number} start
 * @property {number} stepMS
 * @property {number} from The first step may have begun earlier.
 * @property {number} to The last step has not ended.
 * @property {(Step | undefined)[]} steps Those in which the pool was idle are undefined.
 *
 * @typedef {object} Series
 * @property {string} title
 * @property {string} style
 * @property {boolean} [line] It is a limit, drawn as a line that breaks where there is none. Others are filled.
 * @property {boolean} [peak] With no cursor, its legend gives its highest value.
 * @property {(step: Step, ms: number) => number | undefined} value Is given how much of the step the range covers.
 */

// The chart's viewBox.
const width = 1000;
const height = 100;

/**
 * @param {string} title
 * @param {(value: number) => string} format
 * @param {Series[]} allSeries
 */
export function chart(title, format, allSeries) {
  const parts = instantiate("chart");
  setText(parts.title, title);
  const plots = allSeries.map((series) => {
    const path = parts.svg.appendChild(document.createElementNS("http://www.w3.org/2000/svg", "path"));
    const legend = instantiate("legend");
    parts.legend.append(legend.root);
    setText(legend.title, series.title);
    for (const { classList } of [path, legend.root]) classList.add(series.style, series.line ? "line" : "area");
    return { series, path, legend };
  });

  return {
    root: parts.root,
    canvas: parts.canvas,

    /** @param {Timeline} timeline */
    draw(timeline) {
      const peak = Math.max(...allSeries.map((series) => highest(valuesOf(series, timeline))));
      const top = roundTop(peak);
      setText(parts.top, format(top));
      setText(parts.middle, format(top / 2));
      parts.svg.ariaLabel = `${title}: at most ${format(peak)}`;
      for (const { series, path, legend } of plots) {
        const values = valuesOf(series, timeline);
        path.setAttribute("d", trace(values, top, series.line));
        legend.root.hidden = values.every((value) => value === undefined);
      }
      parts.axis.replaceChildren(...ticks(timeline));
    },

    /**
     * @param {Timeline} timeline
     * @param {number} [cursor]
     */
    read(timeline, cursor) {
      for (const { series, legend } of plots) {
        const values = valuesOf(series, timeline);
        if (cursor === undefined) setText(legend.value, series.peak ? format(highest(values)) : "");
        else setText(legend.value, values[cursor] === undefined && series.line ? "–" : format(values[cursor] ?? 0));
      }
    },
  };
}

/**
 * @param {Series} series
 * @param {Timeline} timeline
 */
function valuesOf({ value }, { steps, stepMS, from, to }) {
  return steps.map((step) => step && value(step, Math.max(1, Math.min(step.at_ms + stepMS, to) - Math.max(step.at_ms, from))));
}

/** @param {(number | undefined)[]} values */
const highest = (values) => Math.max(0, ...values.map((value) => value ?? 0));

/**
 * The top of a scale: a round number, whose half is whole too.
 * @param {number} peak
 */
function roundTop(peak) {
  const unit = 2 * 10 ** Math.max(0, Math.floor(Math.log10(peak / 2)));
  return Math.max(1, Math.ceil(peak / unit)) * unit;
}

/**
 * An SVG path of steps.
 * @param {(number | undefined)[]} values
 * @param {number} top
 * @param {boolean} [line]
 */
function trace(values, top, line) {
  const x = (/** @type {number} */ i) => ((width * i) / values.length).toFixed(1);
  const y = (value = 0) => (height * (1 - value / top)).toFixed(1);
  if (!line) return `M0 ${height}${values.map((value, i) => `V${y(value)}H${x(i + 1)}`).join("")}V${height}z`;
  const reach = (/** @type {number} */ i) => (values[i - 1] === undefined ? `M${x(i)} ` : "V");
  return values.map((value, i) => (value === undefined ? "" : `${reach(i)}${y(value)}H${x(i + 1)}`)).join("");
}

const minute = 60_000;
const day = 24 * 60 * minute;
const spacings = [15 * minute, 6 * 60 * minute, 2 * day, 7 * day];
const mostTicks = 5;
const times = new Intl.DateTimeFormat(undefined, { hour: "numeric", minute: "2-digit" });
const dates = new Intl.DateTimeFormat(undefined, { day: "numeric", month: "short" });

/**
 * Captions at round local times.
 * @param {Timeline} timeline
 */
function ticks({ start, stepMS, steps }) {
  const span = steps.length * stepMS;
  const spacing = spacings.find((ms) => span / ms <= mostTicks) ?? span;
  const zone = new Date(start).getTimezoneOffset() * minute;
  const captions = [];
  for (let at = Math.ceil((start - zone) / spacing) * spacing + zone; at < start + span; at += spacing) {
    const caption = Object.assign(document.createElement("span"), { textContent: (spacing < day ? times : dates).format(at) });
    caption.style.setProperty("--at", String((at - start) / span));
    captions.push(caption);
  }
  return captions;
}
