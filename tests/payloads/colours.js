// colours.js [URL]: shows a red page and then a green one, and goes to URL. It records without a screen too.
const { launch } = require("./browser");

(async () => {
  const { DISPLAY, PADDOCK_RECORD_PORT } = process.env;
  const args = PADDOCK_RECORD_PORT ? [`--remote-debugging-port=${PADDOCK_RECORD_PORT}`] : [];
  const browser = await launch({ headless: !DISPLAY, args });
  const page = await browser.newPage();
  for (const colour of ["red", "lime"]) {
    await page.setContent(`<body style="background: ${colour}"><h1>${colour}</h1>`);
    await page.evaluate(() => new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn))));
    await page.waitForTimeout(1200);
  }
  if (process.argv[2]) await page.evaluate((url) => fetch(url), process.argv[2]);
  await browser.close();
})();
