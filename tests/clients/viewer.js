// A person's browser, for tests/viewer.py. Each line of input is a call, and gets a line in reply.
const { createInterface } = require("node:readline");
const { chromium, firefox } = require("playwright-core");

const AsyncFunction = (async () => {}).constructor;
const launch = {
  chromium: () => chromium.launch({ executablePath: "/usr/bin/chromium-headless-shell" }),
  firefox: () => firefox.launch({ channel: "moz-firefox", executablePath: "/usr/bin/firefox-esr" }),
};

(async () => {
  const browser = await launch[process.argv[2]]();
  // Tabs of one context share their connections, as a person's do.
  const context = await browser.newContext({ viewport: { width: 1440, height: 800 } });
  context.setDefaultTimeout(30000);
  const pages = new Map();
  const errors = [];
  for await (const line of createInterface({ input: process.stdin })) {
    const { tab, code, given } = JSON.parse(line);
    if (!pages.has(tab))
      pages.set(
        tab,
        (await context.newPage()).on("pageerror", (error) => errors.push(error.stack)),
      );
    const reply = await new AsyncFunction("page", "$", code)(pages.get(tab), given).then(
      (value) => ({ value }),
      (error) => ({ error: error.message }),
    );
    console.log(JSON.stringify({ ...reply, errors: errors.splice(0) }));
  }
  await browser.close();
})();
