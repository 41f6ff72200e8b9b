// visit.js URL [PROXY]: prints the text of a page, from a browser with an empty environment.
const { launch } = require("./browser");

(async () => {
  const [url, server] = process.argv.slice(2);
  const browser = await launch({ env: {}, proxy: server ? { server } : undefined });
  const page = await browser.newPage();
  try {
    await page.goto(url);
    console.log((await page.innerText("body")).trim());
  } catch (error) {
    console.log(error.message.match(/net::\w+/)[0]);
  }
  await browser.close();
})();
