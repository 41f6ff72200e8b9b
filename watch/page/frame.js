// Runs noVNC in the sandboxed frame. The page around it (screen.js) carries the bytes both ways.
// @ts-expect-error The distribution's noVNC has no types.
import RFB from "./novnc/core/rfb.js";
// @ts-expect-error As above.
import Keyboard from "./novnc/core/input/keyboard.js";
// @ts-expect-error As above.
import keysyms from "./novnc/core/input/keysymdef.js";

const RETURN = 0xff0d;
const IME_KEY_CODE = 229;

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
Object.assign(screen, { scaleViewport: true, viewOnly: true, focusOnClick: false, background: "transparent" });
screen.addEventListener("connect", () => parent.postMessage("connected", "*"));
screen.addEventListener("disconnect", () => parent.postMessage("disconnected", "*"));

// Characters arrive as text in this field, so that dead keys and input methods work. noVNC gets
// only the other keys.
const field = /** @type {HTMLTextAreaElement} */ (document.querySelector("textarea"));
const keyboard = new Keyboard(field);
/** @type {(keysym: number, code: string, isDown: boolean) => void} */
keyboard.onkeyevent = (keysym, code, isDown) => screen.sendKey(keysym, code, isDown);
keyboard.grab();

/** @type {(text: string) => void} */
function type(text) {
  for (const character of text)
    screen.sendKey(character === "\n" ? RETURN : keysyms.lookup(character.codePointAt(0)), null);
}

/** @returns {void} */
function typeField() {
  type(field.value);
  field.value = "";
}

/** @type {(event: KeyboardEvent) => void} */
function sortKey(event) {
  const isChord = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
  const isText = event.key === "Dead" || event.keyCode === IME_KEY_CODE || ([...event.key].length === 1 && !isChord);
  if (event.key === "F8") parent.postMessage("leave", "*");
  if (isText || event.key === "F8" || event.key === "AltGraph") event.stopPropagation();
}

addEventListener("keydown", sortKey, { capture: true });
field.addEventListener("input", (event) => /** @type {InputEvent} */ (event).isComposing || typeField());
field.addEventListener("compositionend", typeField);
addEventListener("pointerdown", ({ pointerType }) => pointerType === "touch" || field.focus(), { capture: true });

addEventListener("message", ({ source, data }) => {
  if (source !== parent) return;
  if (data instanceof Uint8Array) channel.onmessage?.({ data: data.slice().buffer });
  else if ("text" in data) type(data.text);
  else if ("flush" in data) parent.postMessage("flush", "*");
  else screen.viewOnly = field.disabled = !data.hasControl;
  if (data.focus) field.focus();
});
// noVNC may load after the frame has.
parent.postMessage("ready", "*");
