// A browser, and beside it a process that ignores every polite signal in a session of its own.
const { spawn } = require("node:child_process");
const { launch } = require("./browser");

for (const name of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(name, () => {});

(async () => {
  const browser = await launch({ handleSIGTERM: false, handleSIGINT: false, handleSIGHUP: false });
  await browser.newPage();
  const script = "trap '' TERM INT HUP; echo ready; sleep 100";
  spawn("sh", ["-c", script], { detached: true, stdio: "inherit" });
})();
