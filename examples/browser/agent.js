// An ordinary Playwright script. It reads a few chapters of the Debian Reference, downloads the
// book, and asks Chromium whether its own sandbox is on.
const fs = require("node:fs/promises");
const http = require("node:http");
const path = require("node:path");
const { once } = require("node:events");
const { chromium } = require("playwright-core");

/** @type {Record<string, string>} */
const TYPES = { ".html": "text/html", ".css": "text/css", ".png": "image/png" };

/**
 * Serves a directory on the sandbox's own loopback.
 * @param {string} directory
 * @returns {Promise<string>} the site's URL
 */
async function serve(directory) {
  const server = http.createServer(async (request, response) => {
    const file = path.join(directory, new URL(request.url ?? "/", "http://site").pathname);
    const body = await fs.readFile(file).catch(() => null);
    const type = TYPES[path.extname(file)] ?? "application/octet-stream";
    response.writeHead(body ? 200 : 404, { "content-type": type }).end(body);
  });
  await once(server.listen(8000, "127.0.0.1").unref(), "listening");
  return "http://127.0.0.1:8000";
}

/** @returns {Promise<void>} */
async function main() {
  const site = await serve("/site");
  const browser = await chromium.launch({
    executablePath: process.env.PADDOCK_BROWSER,
    chromiumSandbox: true,
  });
  const page = await browser.newPage();

  await page.goto(`${site}/index.en.html`);
  for (let chapter = 0; chapter < 3; chapter++) {
    await Promise.all([page.waitForEvent("load"), page.locator("a[accesskey=n]").first().click()]);
    console.log(`read: ${await page.title()}`);
  }

  await page.goto(`${site}/index.html`);
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.locator('a[href$=".txt.gz"]').first().click(),
  ]);
  const saved = path.join("/downloads", download.suggestedFilename());
  await download.saveAs(saved);
  console.log(`downloaded: ${saved} (${(await fs.stat(saved)).size} bytes)`);

  await page.goto("chrome://sandbox");
  const verdict = await page.getByText("adequately sandboxed").innerText();
  console.log(`chrome://sandbox: ${verdict}`);
  await browser.close();
  process.exitCode = verdict.includes("NOT") ? 1 : 0;
}

main();
