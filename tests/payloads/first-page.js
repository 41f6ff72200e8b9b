// Reads one order a line, loads a page as that says, and prints how many milliseconds that took.
// An order has the page's `url`, and may have a browser's `address` or a `profile` folder.
const { createInterface } = require("node:readline");
const { chromium, launch, options } = require("./browser");

async function open({ address, usesFirstTab, profile }) {
  if (profile) {
    const context = await chromium.launchPersistentContext(profile, options);
    return [context, context.pages()[0]];
  }
  const browser = await (address ? chromium.connectOverCDP(address) : launch());
  return [browser, usesFirstTab ? browser.contexts()[0].pages()[0] : await browser.newPage()];
}

async function main() {
  for await (const line of createInterface({ input: process.stdin })) {
    const order = JSON.parse(line);
    const start = performance.now();
    const [browser, page] = await open(order);
    await page.goto(order.url);
    const elapsed = performance.now() - start;
    if (!(await page.innerText("body"))) throw new Error("the page is empty");
    await browser.close();
    console.log(elapsed);
  }
}

main();
