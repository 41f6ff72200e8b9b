// Keeps the agent's loop, and so its key, on the host, and sandboxes only the browser:
//
//     sudo node outside.js --allow example.com -- https://example.com/
const { execFileSync, spawn } = require("node:child_process");
const { randomUUID } = require("node:crypto");
const { once } = require("node:events");
const { chromium } = require("playwright-core");

const paddock = process.env.PADDOCK ?? "paddock";

/**
 * @param {string} id
 * @returns {number} the port on the host that Paddock chose for the run
 */
function publishedPort(id) {
  /** @type {{id: string, published: {host_port: number}[]}[]} */
  const runs = JSON.parse(execFileSync(paddock, ["ps", "--json"], { encoding: "utf8" }));
  return runs.filter((run) => run.id === id)[0].published[0].host_port;
}

/**
 * @param {string} endpoint
 * @param {string[]} urls
 * @returns {Promise<void>}
 */
async function browse(endpoint, urls) {
  const browser = await chromium.connect(endpoint);
  for (const url of urls) {
    const page = await browser.newPage();
    const text = await page.goto(url).then(() => page.innerText("body"), String);
    console.log(`${url}: ${text.trim().split("\n")[0]}`);
  }
  await browser.close();
}

/** @returns {Promise<void>} */
async function main() {
  const words = process.argv.slice(2);
  const flags = words.slice(0, Math.max(words.indexOf("--"), 0));
  // Any user of this machine can connect to the port, so the endpoint's path is a secret.
  const [id, token] = [randomUUID(), randomUUID()];
  const options = ["-p", "browser", "--id", id, "--publish", "0:3000", "-e", "BROWSER_TOKEN"];
  const mounts = ["server.js", "node_modules"].map((name) => `--mount=${__dirname}/${name}:/app/${name}`);
  const command = [...mounts, "--", "node", "/app/server.js"];
  const run = spawn(paddock, ["run", ...options, ...flags, ...command], {
    env: { ...process.env, BROWSER_TOKEN: token },
    stdio: ["ignore", "pipe", "inherit"],
  });
  await once(run.stdout, "readable");
  if (!run.stdout.read()) process.exit(1);
  try {
    await browse(`ws://127.0.0.1:${publishedPort(id)}/${token}`, words.slice(words.indexOf("--") + 1));
  } finally {
    run.kill();
  }
}

main();
