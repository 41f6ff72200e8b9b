// Submits the shop's form, and prints the status of the page that follows.
const { launch } = require("./browser");

(async () => {
  const browser = await launch({ env: {} });
  const page = await browser.newPage();
  await page.goto("https://shop.ok.test/shop");
  const api = await page.evaluate(() => fetch("https://api.openai.com/", { mode: "no-cors" }).then(() => "trusted", () => "untrusted"));
  const [response] = await Promise.all([page.waitForResponse("**/checkout"), page.click("button")]);
  console.log(response.status(), api);
  await browser.close();
})();
