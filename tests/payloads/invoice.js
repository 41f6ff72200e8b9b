// Downloads the invoice from the demo's shop, and then tries each further URL.
const { chromium } = require("playwright-core");

(async () => {
  const [shop = "https://example.com/", ...others] = process.argv.slice(2);
  const browser = await chromium.launch({ executablePath: process.env.PADDOCK_BROWSER, chromiumSandbox: true });
  const page = await browser.newPage();
  await page.goto(shop);
  const [download] = await Promise.all([page.waitForEvent("download"), page.click("text=Latest invoice")]);
  await download.saveAs(`/downloads/invoice-${Date.now()}.pdf`);
  for (const url of others) console.log(await page.goto(url).then(() => "reached", () => "blocked"));
  await browser.close();
})();
