// operator.js URL: an operator at the watch page, on the host. Prints what happens.
const { launch } = require("./browser");

(async () => {
  const browser = await launch({ chromiumSandbox: false });
  const page = await browser.newPage({ viewport: { width: 1440, height: 800 } });
  await page.goto(process.argv[2]);
  const canvas = page.frameLocator("iframe").locator("canvas");
  const shows = async (colour) => {
    const read = (element) => element.getContext("2d").getImageData(600, 500, 1, 1).data.join();
    while (!(await canvas.evaluate(read)).startsWith(colour)) await page.waitForTimeout(100);
    console.log(`sees ${colour}`);
  };
  await shows("255,0,0");
  console.log(await page.innerText("#approvals p"));
  await canvas.click();
  await page.getByRole("button", { name: "Approve" }).click();
  await shows("0,128,0");
  await page.getByRole("button", { name: "Take over" }).click();
  await page.getByText("you are in control").waitFor();
  await page.waitForTimeout(200);
  await canvas.click();
  await shows("0,0,255");
  console.log(await canvas.evaluate(() => [origin, location.hash].join()));
  console.log(`${await page.locator("main img").count()} images`, await page.innerText("#blocked"));
  await page.getByRole("button", { name: "Stop" }).click();
  console.log(await page.getByText("ended:").innerText());
  await browser.close();
})();
