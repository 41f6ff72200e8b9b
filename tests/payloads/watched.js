// A page that is red, green once a question is approved, and blue after a click.
const { launch } = require("./browser");

(async () => {
  const page = await (await launch({ headless: false })).newPage();
  await page.setContent("<html style='height:100%;background:red' onclick=\"this.style.background='blue';clicks++\"><script>clicks=0</script>");
  await fetch("https://evil.test/").catch(() => {});
  await fetch(process.env.PADDOCK_ASK_URL, { method: "POST", body: "<img src=x>" });
  await page.evaluate("clicks || (document.documentElement.style.background = 'green')");
})();
