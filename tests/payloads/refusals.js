// Loaded before the agent. Its first REFUSALS screenshots fail as Chromium's can on a busy machine.
const { createRequire } = require("node:module");
const { chromium } = createRequire(process.argv[1])("playwright-core");

let left = Number(process.env.REFUSALS);

function after(object, method, change) {
  const original = object[method].bind(object);
  object[method] = async (...args) => {
    const made = await original(...args);
    change(made);
    return made;
  };
}

function refuse() {
  if (left-- > 0) throw new Error("Unable to capture screenshot");
}

after(chromium, "launch", (browser) =>
  after(browser, "newContext", (context) =>
    context.on("page", (page) => after(page, "screenshot", refuse)),
  ),
);
