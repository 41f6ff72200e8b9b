// The page's connection to the server. The address ends in #TOKEN, #TOKEN/RUN or #TOKEN/RUN/ATTEMPT.
import { notify } from "./dom.js";

const WRONG_TOKEN = 4403;
const RETRY_MS = 1000;
const STALE_MS = 4000;
const DEAD_MS = 15000;

const [token, chosenRun = "", attempt = ""] = location.hash.slice(1).split("/");

export const link = {
  /** Empty on the list. */
  run: decodeURIComponent(chosenRun),
  viewer: "",
  isRefused: false,
  /** When the server was last heard, by this machine's clock; and how far its own is ahead. */
  heard: 0,
  skew: 0,
  isOpen: false,
};

/** @type {(run?: string, number?: number) => string} */
export const addressOf = (run, number) =>
  `#${[token, run && encodeURIComponent(run), number].filter(Boolean).join("/")}`;

export const isStale = () => !link.isOpen || Date.now() - link.heard > STALE_MS;

export const serverTime = () => Date.now() + link.skew;

/** @type {(path: string) => WebSocket} */
export function openSocket(path) {
  const socket = new WebSocket(`ws://${location.host}/${path}`);
  const hello = { token, run: link.run, attempt: Number(attempt) || 0, viewer: link.viewer };
  socket.binaryType = "arraybuffer";
  socket.onopen = () => socket.send(JSON.stringify(hello));
  return socket;
}

/**
 * Throws an error whose message is for the viewer.
 * @type {(action: string, run?: string) => Promise<Response>}
 */
export async function post(action, run = link.run) {
  const address = `/${action}?${new URLSearchParams({ run, viewer: link.viewer })}`;
  const response = await fetch(address, { method: "POST", headers: { "X-Token": token } }).catch(() => null);
  if (!response) throw new Error("the console's server does not answer");
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/**
 * Tells the viewer how it went, and returns whether it worked.
 * @type {(action: string, done: string, run?: string) => Promise<boolean>}
 */
export async function act(action, done, run) {
  try {
    notify(`${done} ${await (await post(action, run)).text()}`.trim());
    return true;
  } catch (error) {
    notify(`That did not happen: ${/** @type {Error} */ (error).message}.`);
    return false;
  }
}

/**
 * Each connection begins with an update that has "hello", and then sends everything anew.
 * @type {(take: (update: any) => void) => void}
 */
export function follow(take) {
  const socket = openSocket("follow");
  const leave = () => socket.close();
  // A connection that has died on the way never closes by itself.
  let watchdog = setTimeout(end, DEAD_MS);

  /** @type {(event?: CloseEvent) => void} */
  function end(event) {
    socket.onmessage = socket.onclose = null;
    socket.close();
    clearTimeout(watchdog);
    removeEventListener("pagehide", leave);
    link.isOpen = false;
    link.isRefused = event?.code === WRONG_TOKEN;
    if (!link.isRefused) setTimeout(follow, RETRY_MS, take);
    take({});
  }

  addEventListener("pagehide", leave);
  socket.onclose = end;
  socket.onmessage = ({ data }) => {
    const update = JSON.parse(data);
    clearTimeout(watchdog);
    watchdog = setTimeout(end, DEAD_MS);
    if (update.hello) Object.assign(link, { run: update.hello.run, viewer: update.hello.viewer });
    else Object.assign(link, { isOpen: true, heard: Date.now(), skew: update.now - Date.now() });
    take(update);
  };
}
