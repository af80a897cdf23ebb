// A timer for deciding that something will not come.

const TICK_MS = 100;

/**
 * Calls `callback` every `ms` in which this process was able to listen. A large fan-out can keep
 * opencode busy for seconds, and a plain timer would then fire before what has arrived is read.
 * @param {number} ms
 * @param {() => void} callback
 */
export function setPatientInterval(ms, callback) {
  const ticks = Math.ceil(ms / TICK_MS);
  let passed = 0;
  return setInterval(() => ++passed % ticks || callback(), ms / ticks);
}
