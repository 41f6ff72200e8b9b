// With --record, gives Paddock's camera the agent's screenshots and actions. protocol/camera.h has the format.
import { once } from "node:events";
import { createServer, Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { Action, pointsOf } from "./actions";

const FINISH_TIMEOUT_MS = 3000;

/** A model can also type a password key by key. */
function describeKeys(keys: string[]): string {
  return keys.every((key) => /^(.|shift)$/iu.test(key)) ? "a character's key" : keys.join("+");
}

/** Typed text is left out. The next frame shows it, unless a mask covers it. */
export function describe(action: Action): string {
  if (action.type === "type") return `type ${[...action.text].length} characters`;
  if (action.type === "navigate") return `navigate to ${action.url.split(/[?#]/)[0]}`;
  if (action.type === "dialog") return `${action.accept ? "accept" : "dismiss"} the dialog`;
  if (action.type === "upload") return `upload ${action.files.join(", ")}`;
  if (action.type === "keypress") return `press ${describeKeys(action.keys)}`;
  const [point] = pointsOf(action);
  return `${action.type.replace("_", " ")}${point ? ` at ${point.x}, ${point.y}` : ""}`;
}

export class Camera {
  private readonly socket?: Promise<Socket>;
  private lastFrame = "";

  /** Without a port, nothing is recorded. */
  constructor(port?: number) {
    if (!port) return;
    const server = createServer().listen(port, "127.0.0.1");
    this.socket = once(server, "connection").then(([socket]: Socket[]) => {
      server.close();
      return socket.on("error", () => {}).resume();
    });
  }

  get isOn(): boolean {
    return !!this.socket;
  }

  action(text: string): void {
    this.send(`action ${text.replace(/\s/g, " ")}\n`);
  }

  /** `image` is a PNG in base64. */
  frame(image: string): void {
    if (image !== this.lastFrame) this.send(`frame ${image}\n`);
    this.lastFrame = image;
  }

  /** The camera hangs up once it has read everything. */
  async finish(): Promise<void> {
    const closed = this.socket?.then((socket) => once(socket.end(), "close")).catch(() => {});
    await Promise.race([closed, sleep(FINISH_TIMEOUT_MS)]);
  }

  private send(line: string): void {
    void this.socket?.then((socket) => socket.write(line));
  }
}
