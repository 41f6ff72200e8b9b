// Runs noVNC in the sandboxed frame. The page around it carries the bytes both ways.
// @ts-expect-error The distribution's noVNC has no types.
import RFB from "./novnc/core/rfb.js";

/** What noVNC takes in place of a WebSocket. */
const channel = {
  binaryType: "arraybuffer",
  protocol: "",
  readyState: "open",
  onopen: null,
  onerror: null,
  onclose: null,
  /** @type {((event: {data: ArrayBufferLike}) => void) | null} */
  onmessage: null,
  /** @type {(data: Uint8Array) => void} */
  send: (data) => parent.postMessage(data.slice(), "*"),
  close() {},
};

const screen = new RFB(document.body, channel);
Object.assign(screen, { scaleViewport: true, viewOnly: true, background: "transparent" });

addEventListener("message", ({ source, data }) => {
  if (source !== parent) return;
  if (data instanceof Uint8Array) channel.onmessage?.({ data: data.slice().buffer });
  else if (screen.viewOnly === data.takenOver) screen.viewOnly = !data.takenOver;
});
