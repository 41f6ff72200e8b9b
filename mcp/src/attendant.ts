// Stays with a tool call until it has a reply, and meanwhile puts held requests to the client's user.
//
// Asking ends the client's request with "input required", while the call itself goes on. The client
// comes back with the user's answer and a token, and the wait resumes. For a client of 2025-11-25,
// the SDK does that round with an elicitation. No tool's arguments reach an answer.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { inputRequired, type CallToolResult, type InputRequiredResult } from "@modelcontextprotocol/server";
import { newsOf } from "./news.js";
import { Failure, type Question, type Sandbox } from "./sandbox.js";
import type { Slot } from "./slot.js";
import { text } from "./workbench.js";

const LOOK_MS = 100;
const FORM = {
  type: "object" as const,
  properties: { approve: { type: "boolean" as const, title: "Approve", default: false } },
  required: ["approve"],
};

/** One request of the client's. */
export interface Round {
  signal: AbortSignal;
  canAsk: boolean;
}

interface Task {
  reply: Promise<CallToolResult>;
  cancel: AbortController;
  /** The sandbox that the tool works in. */
  slot: Slot;
  notes: string[];
}

type Reply = CallToolResult | InputRequiredResult;

function toResult(error: unknown): CallToolResult {
  if (!(error instanceof Failure) && (error as Error)?.name !== "AbortError") console.error(error);
  return { content: [text(error instanceof Error ? error.message : String(error))], isError: true };
}

function whereItWaits({ id, summary }: Question, command: string): string {
  return `This waits for a person's approval, which no tool can give: ${summary}\nThey can run \`${command} approve ${id}\` or \`${command} deny ${id}\`. Afterwards, look at the page; do not send it again.`;
}

export class Attendant {
  private readonly told = new Set<string>();
  private readonly asking = new Map<string, { task: Task; sandbox: Sandbox; question: Question }>();

  /** Only the browser's sandbox has a network, and so questions. `command` is how the user runs Paddock. */
  constructor(
    private readonly browser: Slot,
    private readonly command: string,
  ) {}

  begin(slot: Slot, action: (signal: AbortSignal) => Promise<CallToolResult>, round: Round): Promise<Reply> {
    const cancel = new AbortController();
    return this.attend({ reply: action(cancel.signal).catch(toResult), cancel, slot, notes: [] }, round);
  }

  /** `answer` is what the client has for the form. One that was dismissed leaves the question open. */
  async resume(token: string, answer: unknown, round: Round): Promise<Reply> {
    const asked = this.asking.get(token);
    if (!asked) return toResult(new Failure("That call is over."));
    this.asking.delete(token);
    const { task, sandbox, question } = asked;
    const { action, content } = (answer ?? {}) as { action?: string; content?: { approve?: unknown } };
    if (action !== "accept" && action !== "decline") return this.report(task, undefined, [question]);
    const approved = action === "accept" && content?.approve === true;
    const note = await sandbox.start("answer", { question: question.id, approved }).done.then(
      () => `The user ${approved ? "approved" : "refused"} this: ${question.summary}`,
      (error) => `The user's answer came too late: ${error.message}`,
    );
    task.notes.push(note);
    return this.attend(task, round);
  }

  private async questions(): Promise<Question[]> {
    const status = await this.browser.current?.start("status").done.catch(() => undefined);
    return status?.approvals ?? [];
  }

  private async attend(task: Task, round: Round): Promise<Reply> {
    for (;;) {
      const reply = await Promise.race([task.reply, sleep(LOOK_MS, undefined)]);
      if (round.signal.aborted) task.cancel.abort();
      const waiting = await this.questions();
      const sandbox = this.browser.current;
      const question = round.signal.aborted ? undefined : waiting.find(({ id }) => !this.told.has(id));
      if (question) this.told.add(question.id);
      if (question && sandbox?.mayApprove && round.canAsk) return this.ask(task, sandbox, question);
      if (reply || (question && task.slot === this.browser)) return this.report(task, reply, waiting);
    }
  }

  private ask(task: Task, sandbox: Sandbox, question: Question): Reply {
    const requestState = randomUUID();
    const message = `Paddock holds this until you approve it:\n${question.summary}`;
    this.asking.set(requestState, { task, sandbox, question });
    return inputRequired({
      inputRequests: { approval: inputRequired.elicit({ message, requestedSchema: FORM }) },
      requestState,
    });
  }

  private async report(task: Task, reply: CallToolResult | undefined, waiting: Question[]): Promise<CallToolResult> {
    const sandbox = task.slot.current;
    const errorText = reply?.isError ? JSON.stringify(reply.content) : "";
    // The gate reports a blocked host a moment after it has answered the browser.
    if (errorText && task.slot === this.browser) await sleep(LOOK_MS);
    const news = sandbox ? await newsOf(sandbox, errorText).catch(() => []) : [];
    const notes = [...task.notes, ...waiting.map((one) => whereItWaits(one, this.command)), ...news];
    return { ...reply, content: [...(reply?.content ?? []), ...notes.map(text)] };
  }
}
