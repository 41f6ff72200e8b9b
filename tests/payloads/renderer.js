// Prints the seccomp filter count and namespace depth of this process and of a renderer.
const fs = require("node:fs");
const { launch } = require("./browser");

function describe(pid) {
  const status = fs.readFileSync(`/proc/${pid}/status`, "utf8");
  return {
    filters: Number(status.match(/Seccomp_filters:\s+(\d+)/)[1]),
    depth: status.match(/NSpid:(.*)/)[1].trim().split(/\s+/).length,
    links: fs.readFileSync(`/proc/${pid}/net/dev`, "utf8").includes("eth0"),
  };
}

(async () => {
  const browser = await launch();
  await (await browser.newPage()).setContent("hello");
  const session = await browser.newBrowserCDPSession();
  const { processInfo } = await session.send("SystemInfo.getProcessInfo");
  const renderers = processInfo.filter((info) => info.type === "renderer");
  console.log(JSON.stringify([describe("self"), ...renderers.map((info) => describe(info.id))]));
  await browser.close();
})();
