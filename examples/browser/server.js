// Runs inside the sandbox for outside.js: a browser that Playwright clients can connect to.
const { chromium } = require("playwright-core");

chromium
  .launchServer({
    executablePath: process.env.PADDOCK_BROWSER,
    chromiumSandbox: true,
    host: "127.0.0.1",
    port: 3000,
    wsPath: process.env.BROWSER_TOKEN,
  })
  .then(() => console.log("ready"));
