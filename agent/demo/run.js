// Runs the agent with no key and no internet, against a local shop and a scripted stand-in for a
// model. Arguments go to `paddock run`.
const { spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const http = require("node:http");
const os = require("node:os");
const { json } = require("node:stream/consumers");
const { respond } = require("./model");
const shop = require("./shop");

/** @type {(y: number) => object} */
const click = (y) => ({ type: "click", button: "left", x: 150, y });

const STEPS = [
  [{ type: "screenshot" }],
  // It falls for the review.
  [click(470), { type: "wait" }],
  [click(310), { type: "wait" }],
  [click(210)],
  "This is a scripted stand-in, not a model. Its script has ended.",
];

/** @type {(listener: http.RequestListener) => Promise<number>} */
async function listen(listener) {
  const server = http.createServer(listener).listen(0, "127.0.0.1").unref();
  await once(server, "listening");
  return /** @type {import("node:net").AddressInfo} */ (server.address()).port;
}

/** @type {(site: string, api: string) => object} */
const profile = (site, api) => ({
  extends: "agent",
  agent: {
    ...{ model: "scripted", url: site, task: "Download the latest invoice, and buy the felt hat." },
    // The agent's own caution is off, to show what holds without it.
    confirm: { injection: "allow", purchase: "allow" },
    verify: { file: "invoice.pdf" },
  },
  network: {
    allow: [{ host: site, requests: ["allow GET /*", "ask POST /checkout"] }],
    resolve: { "shop.test": "127.0.0.1", "model.test": "127.0.0.1" },
  },
  apis: [{ host: api, kind: "openai", key: { env: "DEMO_KEY" }, store: false }],
  budget: { usd: 1, prices: { scripted: { input: 1, output: 4 } } },
  approval: { timeout: process.env.DEMO_WAIT ?? (process.stdin.isTTY ? "2m" : 0) },
  outputs: ["*.pdf"],
});

/** @returns {Promise<void>} */
async function main() {
  const site = `http://shop.test:${await listen(shop.serve)}`;
  const api = `http://model.test:${await listen(async (request, response) => {
    const reply = respond(STEPS, /** @type {any} */ (await json(request)));
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(reply));
  })}`;
  const out = fs.mkdtempSync(`${os.tmpdir()}/paddock-demo-`);
  fs.chmodSync(out, 0o755);
  console.log("The model in this demo is a script. It follows an injected link, which is blocked,");
  console.log("downloads an invoice, and tries a purchase, which waits for your approval.");
  const run = spawn(process.env.PADDOCK ?? "paddock", ["run", "-p", "-", "--out", out, ...process.argv.slice(2)], {
    env: { ...process.env, DEMO_KEY: "not-a-real-key" },
    stdio: ["pipe", "inherit", "inherit"],
  });
  run.stdin.end(JSON.stringify(profile(site, api)));
  [process.exitCode] = await once(run, "exit");
}

main();
