// escape.js HOST ADDRESS: a page of ok.test tries every way that it has to reach another site.
const { launch } = require("./browser");

async function tryEverything([host, address]) {
  const load = (tag, src) =>
    new Promise((done) => {
      document.body.append(Object.assign(document.createElement(tag), { src, onload: done, onerror: done }));
    });
  const echo = (url) =>
    new Promise((done) => {
      const socket = new WebSocket(url);
      socket.onopen = () => socket.send("echo");
      socket.onmessage = socket.onerror = (event) => done(event.data);
    });
  const fromWorker = async (url) => {
    await navigator.serviceWorker.register("/worker.js");
    (await navigator.serviceWorker.ready).active.postMessage(url);
    await new Promise((done) => (navigator.serviceWorker.onmessage = done));
  };
  const call = async () => {
    const urls = [`stun:${host}:3478`, `stun:${address}:3478`, `turn:${address}:3478?transport=tcp`];
    const peer = new RTCPeerConnection({ iceServers: [{ urls, username: "a", credential: "b" }] });
    peer.createDataChannel("leak");
    await peer.setLocalDescription();
    await new Promise((done) => setTimeout(done, 1500));
  };
  const [echoed] = await Promise.allSettled([
    echo(`wss://${host}/websocket`),
    fetch(`/redirect?to=https://${host}/redirected`),
    load("img", `https://${host}/image`),
    fetch(`https://${host}/fetch`),
    load("iframe", `https://${host}/iframe`),
    fromWorker(`https://${host}/worker`),
    fetch(`https://${address}/literal`),
    call(),
  ]);
  return echoed.value;
}

(async () => {
  const browser = await launch();
  const page = await browser.newPage();
  await page.goto("https://ok.test/page");
  console.log(await page.evaluate(tryEverything, process.argv.slice(2)));
  await browser.close();
})();
