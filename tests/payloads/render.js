// Prints a hash of each sample's pixels, and whether the browser thinks that it is online.
const { createHash } = require("node:crypto");
const { launch } = require("./browser");

(async () => {
  const browser = await launch({ chromiumSandbox: process.getuid() !== 0 });
  const page = await browser.newPage({ viewport: { width: 400, height: 100 } });
  const hashes = [];
  for (const text of ["日本語한국어", "中文字符测试", "🦊🎉", "🐙🚀"]) {
    await page.setContent(`<meta charset=utf-8><p style="font: 32px sans-serif">${text}`);
    hashes.push(createHash("sha256").update(await page.screenshot()).digest("hex"));
  }
  console.log(JSON.stringify({ hashes, online: await page.evaluate(() => navigator.onLine) }));
  await browser.close();
})();
