import { as, browserTest, field, link, open, reads, serve, tokensFile } from "./support.js";

browserTest("clients show with their versions, beside the users who have not been seen", async (t) => {
  const tokenOf = (user) => `${user}-0123456789abcdef`;
  const lines = ["dev-1", "dev-2", "dev-3", "ci"].map((user) => `${tokenOf(user)} ${user}\n`);
  const service = await serve(t, ["--tokens-file", await tokensFile(t, lines.join(""))]);
  const page = await open(t, service.url, as(tokenOf("dev-3")));
  const version = (await page.locator("footer span").textContent()).replace("capsvc ", "");
  await service.acquire({ id: "a" }, tokenOf("dev-1"), `opencode/${version}`);
  await service.acquire({ id: "b" }, tokenOf("dev-2"), "proxy/0.0.1");

  await link(page, "Clients").click();

  // A look at the dashboard does not count as being seen.
  await reads(page.locator(".unseen li"), ["ci", "dev-3"]);
  await reads(page.locator(".clients .warning"), ["0.0.1"]);
  await field(page, "Find a client").fill("opencode");
  await reads(page.locator(".clients td"), ["dev-1", "opencode", version, "just now"]);

  await field(page, "Find a client").fill("");
  await service.acquire({ id: "c" }, tokenOf("ci"));
  await reads(page.locator(".unseen li"), ["dev-3"]);
});
