// A run's live screen. noVNC draws it in a frame that has no network (frame.js), so this page
// carries its bytes.
import { byId, make, setText } from "./dom.js";
import { openSocket } from "./link.js";

const FIRST_RETRY_MS = 1000;
const MAX_RETRY_MS = 20000;
const CONNECT_MS = 30000;

export class Screen {
  constructor() {
    /** @type {WebSocket | undefined} */
    this.socket = undefined;
    /** @type {HTMLIFrameElement | undefined} */
    this.frame = undefined;
    this.isConnected = this.isPaused = this.hasControl = this.isTakenOver = false;
    this.trouble = "Connecting to the screen…";
    this.retryMs = FIRST_RETRY_MS;
    this.retryAt = 0;
    this.onReady = this.onFlushed = () => {};
    this.cover = make("p", { className: "cover", role: "status" });
    this.view = make("div", { className: "view" }, this.cover);
    this.text = make("input", {
      ariaLabel: "Text to type on the screen",
      placeholder: "Text to type",
      autocomplete: "off",
    });
    this.text.onkeydown = ({ key, isComposing }) => void (key === "Enter" && !isComposing && this.type());
    const send = make("button", { onclick: () => this.type() }, "Type");
    const enter = make("button", { onclick: () => this.tell({ text: "\n" }) }, "Enter");
    this.controls = make("div", { className: "controls" }, this.text, send, enter);
    this.note = make("p", { className: "quiet" });
    this.element = make("div", {}, make("h2", {}, "Screen"), this.view, this.controls, this.note);
    this.listening = new AbortController();
    addEventListener("message", (event) => this.hear(event), { signal: this.listening.signal });
  }

  /** @type {(message: object) => void} */
  tell(message) {
    this.frame?.contentWindow?.postMessage(message, "*");
  }

  /** @returns {void} */
  type() {
    this.tell({ text: this.text.value });
    this.text.value = "";
  }

  get hasUntypedText() {
    return this.isConnected && !!this.text.value;
  }

  /**
   * Waits until all that has been typed has reached the screen.
   * @returns {Promise<void>}
   */
  async finishTyping() {
    this.tell({ flush: true });
    if (this.isConnected) await new Promise((resolve) => (this.onFlushed = () => resolve(true)));
  }

  /** @type {(event: MessageEvent) => void} */
  hear({ source, data }) {
    if (!source || source !== this.frame?.contentWindow) return;
    if (data instanceof Uint8Array && this.socket?.readyState === WebSocket.OPEN) this.socket.send(data.slice());
    if (data === "ready") this.onReady();
    if (data === "flush") this.socket?.send("flush");
    if (data === "leave") byId("take").focus();
    if (data === "disconnected") this.socket?.close();
    if (data === "connected") {
      Object.assign(this, { isConnected: true, retryMs: FIRST_RETRY_MS });
      this.tell({ hasControl: this.hasControl });
      this.draw();
    }
  }

  /** The frame is made only once the screen has greeted, and gets what came while it loaded. */
  connect() {
    const socket = (this.socket = openSocket("screen"));
    let why = "Its connection was lost.";
    /** @type {Promise<unknown> | undefined} */
    let loaded;
    socket.onmessage = ({ data }) => {
      if (data === "flush") return this.onFlushed();
      if (typeof data === "string") return void (why = data);
      loaded ??= this.makeFrame();
      void loaded.then(() => this.socket === socket && this.tell(new Uint8Array(data)));
    };
    setTimeout(() => this.isConnected || socket.close(), CONNECT_MS);
    socket.onclose = () => {
      this.disconnect();
      this.trouble = `The screen cannot be shown. ${why} Trying again…`;
      this.retryAt = Date.now() + this.retryMs;
      this.retryMs = Math.min(2 * this.retryMs, MAX_RETRY_MS);
      this.draw();
    };
  }

  /** @returns {Promise<unknown>} */
  makeFrame() {
    const frame = make("iframe", { title: "The run's screen", sandbox: "allow-scripts", src: "frame.html" });
    this.view.prepend((this.frame = frame));
    return new Promise((resolve) => (this.onReady = () => resolve(true)));
  }

  /** @returns {void} */
  disconnect() {
    if (this.socket) this.socket.onclose = this.socket.onmessage = null;
    this.socket?.close();
    this.frame?.remove();
    this.onFlushed();
    Object.assign(this, { socket: undefined, frame: undefined, isConnected: false });
  }

  /** @returns {void} */
  draw() {
    const paused = "The run is paused, so its screen stands still.";
    setText(this.cover, this.isPaused ? paused : this.isConnected ? "" : this.trouble);
    const viewing = this.isTakenOver && !this.hasControl ? "Another viewer has control. You can only look." : "";
    setText(
      this.note,
      this.hasControl && this.isConnected ? "Your mouse and keyboard go to the screen. F8 leaves it." : viewing,
    );
    this.view.classList.toggle("taken", this.hasControl);
    this.controls.hidden = !this.hasControl || !this.isConnected;
    if (this.frame) this.frame.tabIndex = this.hasControl ? 0 : -1;
  }

  /**
   * A paused run cannot start x11vnc.
   * @type {(live: any, hasControl: boolean) => void}
   */
  update({ is_paused, is_taken_over, is_ending }, hasControl) {
    const gainsControl = hasControl && !this.hasControl;
    if (hasControl !== this.hasControl) this.tell({ hasControl, focus: gainsControl });
    if (gainsControl) this.frame?.focus();
    if (gainsControl) this.view.scrollIntoView({ block: "nearest" });
    if (is_ending) this.trouble = "The run is ending.";
    Object.assign(this, { hasControl, isPaused: is_paused, isTakenOver: is_taken_over });
    if (!this.socket && !is_paused && !is_ending && Date.now() >= this.retryAt) this.connect();
    this.draw();
  }

  /** @returns {void} */
  close() {
    this.disconnect();
    this.listening.abort();
  }
}
