// What each pool's counts have been since the page was opened.

/** @import { Pool } from "./api.js" */

/**
 * Counts that stood from `at` until the next sample. None are known during an outage.
 * @typedef {{at: number, counts?: {held: number, waiting: number}}} Sample
 */

export const keptMS = 15 * 60_000;
const resolutionMS = 1000;

export class History {
  /** @type {Map<string, Sample[]>} */
  #samples = new Map();

  /** @param {string} pool */
  of(pool) {
    return this.#samples.get(pool) ?? [];
  }

  /**
   * Notes a snapshot, and forgets the pools that it lacks.
   * @param {Pool[]} pools
   * @param {number} at
   */
  record(pools, at) {
    this.#samples = new Map(pools.map(({ name }) => [name, this.of(name)]));
    for (const { name, held, waiting } of pools) add(this.of(name), { at, counts: { held, waiting } });
  }

  /** @param {number} at */
  interrupt(at) {
    for (const samples of this.#samples.values()) add(samples, { at });
  }
}

/**
 * @param {Sample[]} samples
 * @param {Sample} sample
 */
function add(samples, sample) {
  const last = samples.at(-1);
  if (last && last.counts?.held === sample.counts?.held && last.counts?.waiting === sample.counts?.waiting) return;
  if (last && sample.at - last.at < resolutionMS) last.counts = sample.counts;
  else samples.push(sample);
  while (samples[1]?.at < sample.at - keptMS) samples.shift();
}
