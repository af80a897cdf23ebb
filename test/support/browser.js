// A real Chromium, for tests and benchmarks.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
const executablePath = process.env.CHROMIUM || onPath.find((path) => existsSync(path));

export const hasChromium = Boolean(executablePath);

/** A name for loopback that the browser does not trust as it does localhost. */
export const plainHost = "capsvc.test";

const offline = ["--no-proxy-server", "--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"];

export const startChromium = () => chromium.launch({ executablePath, args: [...offline, `--host-resolver-rules=MAP ${plainHost} 127.0.0.1`] });
