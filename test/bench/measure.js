// Clocks, statistics and tables for the benchmarks. CPU and memory are read from Linux's /proc.
import { readFileSync } from "node:fs";
import { cpus } from "node:os";

/** Milliseconds on the machine's monotonic clock. */
export const now = () => Number(process.hrtime.bigint()) / 1e6;

export const times = (n, make) => Array.from({ length: n }, (_, i) => make(i));

export const quantile = (values, q) => values.toSorted((a, b) => (a < b ? -1 : Number(a > b)))[Math.floor(values.length * q)];
export const median = (values) => quantile(values, 0.5);

/** Milliseconds of CPU that these processes have used. */
export function cpuTime(...pids) {
  const ticks = pids.flatMap((pid) => readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ").slice(11, 13));
  return ticks.reduce((sum, n) => sum + n * 10, 0);
}

export const residentMB = (pid) => readFileSync(`/proc/${pid}/status`, "utf8").match(/VmRSS:\s*(\d+)/)[1] / 1024;

export const figure = (n) => n.toLocaleString("en-US", { maximumSignificantDigits: 3 });
export const row = (...cells) => console.log(`| ${cells.join(" | ")} |`);

export function heading(...cells) {
  console.log(`${cpus().length} cores of ${cpus()[0].model}, Node ${process.version}\n`);
  row(...cells);
  row(...cells.map(() => "---"));
}

/** The entries of `all` that the command line names, or all of them. */
export function chosen(all) {
  const names = process.argv.slice(2);
  const unknown = names.find((name) => !(name in all));
  if (unknown) throw new Error(`there is no workload "${unknown}"; choose from ${Object.keys(all).join(", ")}`);
  return (names.length ? names : Object.keys(all)).map((name) => all[name]);
}
