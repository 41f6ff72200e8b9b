// Prints the cookies that a persistent browser profile has, and then stores one; twice.
const { chromium, options } = require("./browser");

(async () => {
  for (let visit = 0; visit < 2; visit++) {
    const context = await chromium.launchPersistentContext(`${process.env.HOME}/profile`, options);
    console.log((await context.cookies()).length);
    const expires = Date.now() / 1000 + 3600;
    await context.addCookies([{ name: "a", value: "b", url: "https://site.test/", expires }]);
    await context.close();
  }
})();
