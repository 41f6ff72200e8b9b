// The browser tools: Playwright's own MCP server, in the sandbox that has the network.
import { setTimeout as sleep } from "node:timers/promises";
import { isCallToolResult, type CallToolResult } from "@modelcontextprotocol/server";
import { CLI, Playwright } from "./playwright.js";
import { Pool } from "./pool.js";
import { Failure, type Call, type Sandbox } from "./sandbox.js";
import { Slot } from "./slot.js";
import type { Settings } from "./tools.js";

const FOLDER = "/opt/paddock-mcp";
// Playwright's own --sandbox has no effect with --executable-path, but its variable has.
// Playwright would write a snapshot to a file after each action, and so fill /downloads.
const START = `cd /downloads; test "$DISPLAY" || set -- --headless
  set -- "$@" --init-page ${FOLDER}/dist/keep-downloads.js
  test -z "$PADDOCK_LOGIN" || set -- "$@" ${FOLDER}/dist/keep-login.js --storage-state "$PADDOCK_LOGIN"
  test -z "$PADDOCK_RECORD_PORT" || {
    echo '{"browser": {"launchOptions": {"args": ["--remote-debugging-port='$PADDOCK_RECORD_PORT'"]}}}' >/tmp/.record.json
    set -- "$@" --config /tmp/.record.json
  }
  export PLAYWRIGHT_MCP_SANDBOX=true
  exec node ${FOLDER}/${CLI} --executable-path "$PADDOCK_BROWSER" --isolated \\
    --output-dir /downloads --snapshot-mode none "$@"`;
// keep-login.ts has saved by then.
const LOGIN_MS = 700;

/** For the timeline of --record. What is typed or evaluated is left out, and so is an address's query. */
function describeCall(name: string, { element, url }: { element?: unknown; url?: unknown }): string {
  const subject = typeof url === "string" ? url.split(/[?#]/)[0] : typeof element === "string" ? element : "";
  return `${name} ${subject}`.trim().slice(0, 1000).replace(/\p{C}/gu, " ");
}

class Session {
  private readonly call: Call;
  readonly playwright = new Playwright((data) => this.call.write(data));
  private readonly started: Promise<Playwright>;
  private busy = 0;

  constructor(sandbox: Sandbox) {
    let said = "";
    this.call = sandbox.start("exec", { command: ["sh", "-c", START], stdin: true }, (data, { stream }) => {
      if (stream === "stdout") this.playwright.read(data);
      else said = `${said}${data}`.slice(-1000);
    });
    const explain = () => {
      const why = this.call.notices.join("; ") || said.trim() || "it was killed";
      return new Failure(`The browser has ended: ${why}. The next call starts a new one.`);
    };
    void this.call.done.then(explain, (error) => error).then((failure) => this.playwright.end(failure));
    this.started = this.playwright.initialize();
  }

  /** Between calls, the server is no use of the sandbox, so that --idle works. */
  async request(params: object, signal?: AbortSignal): Promise<unknown> {
    if (!this.busy++) this.call.send("busy");
    try {
      return await (await this.started).request("tools/call", params, signal);
    } finally {
      if (!--this.busy) this.call.send("idle");
    }
  }
}

export class Browser {
  readonly slot: Slot;
  private readonly sessions = new WeakMap<Sandbox, Session>();
  private lastUse = 0;

  constructor(private readonly settings: Settings) {
    this.slot = new Slot(new Pool("browser", settings.pool_size, (sandbox) => this.warmUp(sandbox)));
  }

  private sessionIn(sandbox: Sandbox): Session {
    const session = this.sessions.get(sandbox) ?? new Session(sandbox);
    this.sessions.set(sandbox, session);
    return session;
  }

  /** Playwright reads the login and its variables when it starts, and a sandbox gets those only when it is taken. */
  private async warmUp(sandbox: Sandbox): Promise<void> {
    if (this.settings.keeps_login || this.settings.has_secret_env) return;
    await this.sessionIn(sandbox).request({ name: "browser_tabs", arguments: { action: "list" } });
  }

  call(name: string, given: object, signal: AbortSignal): Promise<CallToolResult> {
    return this.slot.use(async (sandbox) => {
      const session = this.sessionIn(sandbox);
      try {
        await sandbox.start("action", { text: describeCall(name, given) }).done;
        if (name === "browser_close") await this.awaitLogin();
        const result = await session.request({ name, arguments: given }, signal);
        if (!isCallToolResult(result)) throw new Failure("The browser's reply is malformed.");
        return { content: result.content, isError: result.isError };
      } finally {
        this.lastUse = performance.now();
        if (session.playwright.failure && this.sessions.get(sandbox) === session) this.sessions.delete(sandbox);
      }
    });
  }

  private async awaitLogin(): Promise<void> {
    if (this.settings.keeps_login) await sleep(Math.max(0, this.lastUse + LOGIN_MS - performance.now()));
  }

  async close(): Promise<void> {
    await this.awaitLogin();
    await this.slot.current?.close();
  }
}
