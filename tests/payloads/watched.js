// A red page with a field. A click turns it blue. Each click and each change of the field is printed.
const { launch } = require("./browser");

(async () => {
  const page = await (await launch({ headless: false })).newPage();
  await page.exposeFunction("say", console.log);
  await page.setContent(`<body style="height: 100vh; background: red"
    onclick="this.style.background = 'blue'; field.focus(); say('clicked at ' + event.screenX)">
    <input id=field oninput="say('typed ' + value)">`);
  console.log("ready");
})();
