import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { pipeline } from "node:stream";
import { browserTest, button, open, reads, serve } from "./support.js";

const snippets = (page) => page.locator("pre").allTextContents();
const entryOf = async (page) => JSON.parse((await snippets(page))[1]).plugin[0];

browserTest("the set-up card leads with capsvc setup, and stays until its reader closes it", async (t) => {
  const service = await serve(t, ["--pool", "zai=3"]);
  const page = await open(t, service.url, { permissions: ["clipboard-read", "clipboard-write"] });

  await service.acquire({ id: "somebody-else" });
  await reads(page.locator(".tile .label"), ["somebody-else"]);
  await button(page, "Copy").click();
  await button(page, "Copied").waitFor();
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), `CAPSVC_URL=${service.url} capsvc setup\ncapsvc doctor`);

  await button(page, "Close").click();
  await reads(page.locator("pre:visible"), []);
});

browserTest("a service in use has the card on request, with an entry for those who lack the binary", async (t) => {
  const service = await serve(t);
  await service.acquire({ id: "a" });
  const page = await open(t, service.url);
  await reads(page.locator("pre:visible"), []);

  await button(page, "Set up").click();
  await page.getByText("without the capsvc binary").click();

  const [spec, options] = JSON.parse(await page.locator("pre:visible").last().textContent()).plugin[0];
  assert.deepEqual(options, { url: service.url });
  assert.match(spec, /^opencode-capsvc@http:.*\/plugin-\w+\.tgz$/);
  assert.equal((await fetch(spec.replace("opencode-capsvc@", ""))).status, 200);
});

browserTest("the card names the token's variable, and never the token", async (t) => {
  const token = "shared-0123456789abcdef";
  const service = await serve(t, ["--token", token]);
  const page = await open(t, service.url.replace("//", `//user:${token}@`));

  const [setup, , proxy] = await snippets(page);
  assert.match(setup, / CAPSVC_TOKEN=YOUR_TOKEN capsvc setup\n/);
  assert.match(proxy, / CAPSVC_TOKEN=YOUR_TOKEN capsvc proxy /);
  assert.deepEqual((await entryOf(page))[1], { url: service.url, token: "{env:CAPSVC_TOKEN}" });
  assert.ok(!(await page.content()).includes(token));
});

browserTest("the page and its entry work under a proxy's path prefix", async (t) => {
  const service = await serve(t, ["--pool", "zai=3"]);
  const proxy = createServer((incoming, outgoing) => {
    const { url, method, headers } = incoming;
    if (!url.startsWith("/tools/capsvc/")) return outgoing.writeHead(404).end();
    const upstream = request(service.url + url.replace("/tools/capsvc", ""), { method, headers }, (answer) => {
      pipeline(answer, outgoing.writeHead(answer.statusCode, answer.headers), () => {});
    });
    incoming.pipe(upstream.on("error", () => outgoing.destroy()));
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close().closeAllConnections());
  const url = `http://127.0.0.1:${proxy.address().port}/tools/capsvc`;
  const page = await open(t, `${url}/`);

  const [spec, options] = await entryOf(page);
  assert.ok(spec.startsWith(`opencode-capsvc@${url}/plugin-`), spec);
  assert.deepEqual(options, { url });
  await button(page, "Pause").click();
  await reads(page.locator("summary .warning"), ["paused"]);
});
