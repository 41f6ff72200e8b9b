// The agent's loop: call the model, do what it asks, and show it the result, until it says it is done.
import { Action } from "./actions";
import { Observer } from "./browser/observer";
import { Operator } from "./browser/operator";
import { Session } from "./browser/session";
import { decide, OUTCOMES } from "./confirm";
import { History } from "./history";
import { Call, Provider, Reply, Result } from "./providers/provider";
import { firstLine, Settings, uploadNames } from "./settings";

/** How often in a row the model is asked again after a reply that cannot be used. */
const MAX_REPEATS = 3;

type Outcome = Pick<Result, "text" | "failed" | "isPlain">;

function failure(text: string): Outcome {
  return { text, failed: true, isPlain: false };
}

/** Two of the SDKs give an API's whole JSON body as their message. */
function throwPlainly(error: Error & { status?: number }): never {
  const message = /"message":\s*("(?:[^"\\]|\\.)*")/.exec(error.message)?.[1];
  throw message && error.status ? new Error(`${error.status} ${JSON.parse(message)}`) : error;
}

function describeTask(settings: Settings): string {
  return [
    settings.task,
    `The browser is open at ${settings.url}`,
    ...Object.keys(settings.secrets ?? {}).map((name) => `Placeholder: {{${name}}}`),
    ...uploadNames(settings).map((name) => `File that you may upload: ${name}`),
  ].join("\n");
}

export class Loop {
  turns = 0;
  /** Counts only the actions that had an effect. */
  actions = 0;
  private readonly history: History<unknown>;
  private readonly operator: Operator;
  private readonly observer: Observer;

  constructor(
    private readonly settings: Settings,
    private readonly session: Session,
    private readonly provider: Provider<unknown>,
  ) {
    this.history = new History(describeTask(settings));
    this.operator = new Operator(settings, session);
    this.observer = new Observer(settings, session);
  }

  /** Returns the model's last message. */
  async run(): Promise<string> {
    for (;;) {
      const reply = await this.nextReply();
      if (!reply.calls.length) return reply.text;
      const results: Result[] = [];
      for (const call of reply.calls) {
        const isSkipped = results.some((result) => result.failed);
        const outcome = isSkipped ? this.skip(call) : await this.serve(call);
        results.push(await this.report(call, outcome));
      }
      this.history.add({ reply, results, reminders: [] });
    }
  }

  /** No action of a reply that was cut off is carried out, since its last may be incomplete. */
  private async nextReply(): Promise<Reply<unknown>> {
    for (let repeats = 0; ; repeats++) {
      const reply = await this.provider.send(this.history).catch(throwPlainly);
      this.turns++;
      if (reply.refusal !== undefined) throw new Error(`the model refused: ${reply.refusal.replace(/\s+/g, " ")}`);
      const fault = reply.incomplete ?? (reply.calls.length || reply.text.trim() ? undefined : "empty");
      if (!fault) return reply;
      if (repeats === MAX_REPEATS)
        throw new Error(`the model's reply was incomplete ${repeats + 1} times in a row (${fault})`);
      console.error(`agent: the model's reply was incomplete (${fault}); asking again`);
      this.history.remind(
        `Your last reply was incomplete (${fault}), so none of it was carried out. Go on, with a shorter one.`,
      );
    }
  }

  private skip({ work }: Call): Outcome {
    const onlyLooks = Array.isArray(work) && work.every(({ type }) => type === "screenshot");
    if (onlyLooks) return { text: "Done: screenshot.", failed: false, isPlain: true };
    return failure("Not done, because an earlier call failed.");
  }

  private async serve({ work }: Call): Promise<Outcome> {
    if (work instanceof Error) return failure(`Not done, because ${work.message}.`);
    if (Array.isArray(work)) return this.runBatch(work);
    const decision = await decide(this.settings, work);
    return { text: OUTCOMES[decision], failed: decision !== "go", isPlain: false };
  }

  /** Stops at the first action that fails. One that merely changes nothing does not stop the rest. */
  private async runBatch(batch: Action[]): Promise<Outcome> {
    const names = (actions: Action[]): string => actions.map(({ type }) => type).join(", ") || "nothing";
    const done: Action[] = [];
    const idle: Action[] = [];
    let stop = "";
    for (const [index, action] of batch.entries()) {
      try {
        ((await this.operator.attempt(action)) ? done : idle).push(action);
      } catch (error) {
        stop = ` Not done: ${names(batch.slice(index))}, because ${firstLine(error)}.`;
        this.session.recordAction(stop.trim());
        break;
      }
    }
    this.actions += done.length;
    const unseen = idle.length ? ` Changed nothing on the page: ${names(idle)}.` : "";
    return { text: `Done: ${names(done)}.${unseen}${stop}`, failed: !!stop, isPlain: !stop && !unseen };
  }

  private async report(call: Call, outcome: Outcome): Promise<Result> {
    let screenshot;
    if (call.wantsScreenshot) screenshot = await this.observer.look();
    else await this.session.settle().then(() => this.session.recordFrame());
    const { url, notes } = await this.observer.news();
    const text = this.session.secrets.hide([outcome.text, ...notes].join("\n"));
    return { text, failed: outcome.failed, isPlain: outcome.isPlain && !notes.length, url, screenshot };
  }
}
