// Opens PAGE_URL and saves the price list that it links to.
const { chromium } = require("playwright-core");

/** @returns {Promise<void>} */
async function main() {
  const browser = await chromium.launch({
    executablePath: process.env.PADDOCK_BROWSER,
    chromiumSandbox: true,
  });
  const page = await browser.newPage();
  await page.goto(process.env.PAGE_URL ?? "");
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("link", { name: /download/i }).first().click(),
  ]);
  await download.saveAs("/downloads/prices.csv");
  await browser.close();
}

main();
