// The server of `paddock mcp`. supervisor/cli/mcp_launcher.h says how it is started: with no root,
// and with a way to open sandboxes whose rules it cannot change.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import {
  CLIENT_CAPABILITIES_META_KEY,
  ProtocolError,
  ProtocolErrorCode,
  Server,
  type ClientCapabilities,
  type ServerContext,
  type Tool,
} from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { Attendant } from "./attendant.js";
import { Browser } from "./browser.js";
import { instructions, ownTools, type Settings } from "./tools.js";
import { Workbench } from "./workbench.js";

const PROGRESS_MS = 2000;
const MAX_QUESTIONS_FOR_A_CALL = 64;

const settings: Settings = JSON.parse(process.argv[2]);
const browserTools: Tool[] = JSON.parse(readFileSync(join(__dirname, "browser-tools.json"), "utf8")).tools;
const browser = new Browser(settings);
const workbench = new Workbench(browser.slot, settings.pool_size);
const attendant = new Attendant(browser.slot, settings.command);
const tools = ownTools(workbench, settings);

function canAsk(server: Server, { mcpReq }: ServerContext): boolean {
  const envelope = mcpReq.envelope as Record<string, ClientCapabilities> | undefined;
  const { elicitation } = envelope?.[CLIENT_CAPABILITIES_META_KEY] ?? server.getClientCapabilities() ?? {};
  return Boolean(elicitation && (elicitation.form || !elicitation.url));
}

/** Some clients give up on a call that is silent for a few seconds. */
function reportProgress({ mcpReq }: ServerContext): NodeJS.Timeout | undefined {
  const progressToken = mcpReq._meta?.progressToken;
  const notify = () =>
    mcpReq.notify({ method: "notifications/progress", params: { progressToken, progress: process.uptime() } });
  return progressToken === undefined ? undefined : setInterval(() => notify().catch(() => {}), PROGRESS_MS);
}

function callTool(server: Server, name: string, given: object, context: ServerContext) {
  const round = { signal: context.mcpReq.signal, canAsk: canAsk(server, context) };
  const token = context.mcpReq.requestState<string>();
  const own = tools.find(({ listed }) => listed.name === name);
  if (token) return attendant.resume(token, context.mcpReq.inputResponses?.approval, round);
  if (own) return attendant.begin(workbench.slot, (signal) => own.call(given, signal), round);
  if (browserTools.some((tool) => tool.name === name))
    return attendant.begin(browser.slot, (signal) => browser.call(name, given, signal), round);
  throw new ProtocolError(ProtocolErrorCode.InvalidParams, `There is no tool ${name}`);
}

function makeServer(): Server {
  const server = new Server(
    { name: "paddock", version: settings.version },
    {
      capabilities: { tools: {} },
      instructions: instructions(settings),
      inputRequired: { maxRounds: MAX_QUESTIONS_FOR_A_CALL },
    },
  );
  server.setRequestHandler("tools/list", () => ({ tools: [...browserTools, ...tools.map(({ listed }) => listed)] }));
  server.setRequestHandler("tools/call", async ({ params }, context) => {
    const progress = reportProgress(context);
    try {
      return await callTool(server, params.name, params.arguments ?? {}, context);
    } finally {
      clearInterval(progress);
    }
  });
  return server;
}

/** A sandbox that is still opening stops when this process ends. */
async function finish(): Promise<void> {
  await Promise.allSettled([browser.close(), workbench.slot.current?.close()]);
  process.exit();
}

serveStdio(makeServer, { onerror: (error) => console.error(`paddock mcp: ${JSON.stringify(error.message)}`) });
process.stdin.once("end", finish).once("pause", finish);
process.stdout.once("error", finish);
