// tabs.js COUNT: prints the milliseconds from launch to the first page, once all tabs are open.
// It ends with its input.
const http = require("node:http");
const { launch } = require("./browser");

const site = http.createServer((request, response) => response.end("<h1>A page</h1>"));

site.listen(0, "127.0.0.1", async () => {
  const start = performance.now();
  const browser = await launch();
  const open = async () => (await browser.newPage()).goto(`http://127.0.0.1:${site.address().port}`);
  await open();
  const elapsed = performance.now() - start;
  for (let count = 1; count < Number(process.argv[2]); count++) await open();
  console.log(elapsed);
  process.stdin.resume().on("end", () => browser.close().then(() => process.exit()));
});
