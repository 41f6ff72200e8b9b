// A connection to one open sandbox. docs/protocol.md has the protocol.
import { connect, type Socket } from "node:net";

/** In the order of the descriptors that supervisor/cli/mcp_launcher.h gives this process. */
const KINDS = ["browser", "code", "save", "pooled browser", "pooled code"] as const;
export type Kind = "browser" | "code" | "save";

const WINDOW = 16;
const MAX_PIECE = 256 << 10;

/** A failure that the model can read, and that needs no stack. */
export class Failure extends Error {}

/** An output rule or the base profile forbids the call. */
export class NotAllowed extends Failure {}

/** The sandbox has ended in an emergency stop of all sandboxes. */
export class StoppedWithAll extends Failure {}

export interface Result {
  reason: string;
  detail: string;
  ok: boolean;
  remarks?: string[];
  out_dir?: string;
  outputs?: { path: string; status: string; why: string }[];
  pool?: { taken: boolean; stopped_with_all: boolean };
}

export interface Question {
  id: string;
  summary: string;
}

/** The first line of any message, with the members that this server reads. */
export interface Head {
  type: string;
  id?: number;
  size?: number;
  run_id: string;
  may_approve: boolean;
  result: Result;
  kind: string;
  message: string;
  stream: "stdout" | "stderr";
  exit_code: number;
  offset: number;
  approvals: Question[];
  limits_hit: { limit: string; detail: string }[];
}

export function describe(result: Result): string {
  return [`${result.reason}: ${result.detail}`, ...(result.remarks ?? [])].join("; ");
}

function deferred<T>() {
  let resolve!: (value: T) => void, reject!: (error: Error) => void;
  const promise = new Promise<T>((yes, no) => ([resolve, reject] = [yes, no]));
  promise.catch(() => {});
  return { promise, resolve, reject };
}

type Taker = (data: Buffer, head: Head) => void | Promise<void>;

export class Call {
  private readonly end = deferred<Head>();
  readonly done = this.end.promise;
  readonly notices: string[] = [];
  private unacknowledged = 0;
  private room = deferred<void>();
  private isOver = false;
  /** The pieces are taken one after the other, and each is acknowledged only then. */
  private taking = Promise.resolve();

  constructor(
    readonly send: (type: string, data?: Buffer) => void,
    private readonly take: Taker,
  ) {}

  receive(head: Head, data: Buffer): void {
    if (head.type === "ack") {
      this.unacknowledged--;
      this.room.resolve();
    } else if (head.type === "notice") {
      this.notices.push(head.message);
    } else {
      this.taking = this.taking
        .then(() => this.take(data, head))
        .then(
          () => this.send("ack"),
          (error) => (this.send("cancel"), this.finish(error)),
        );
    }
  }

  finish(outcome: Head | Error): void {
    this.isOver = true;
    this.room.resolve();
    if (outcome instanceof Error) this.end.reject(outcome);
    else void this.taking.then(() => this.end.resolve(outcome));
  }

  /** Only one write may be under way. */
  async write(data: Buffer): Promise<void> {
    for (let at = 0; at < data.length && !this.isOver; at += MAX_PIECE) {
      while (this.unacknowledged >= WINDOW && !this.isOver) await (this.room = deferred()).promise;
      this.unacknowledged++;
      this.send("data", data.subarray(at, at + MAX_PIECE));
    }
  }
}

export class Sandbox {
  id = "";
  mayApprove = false;
  /** Why it is gone, once it is. */
  ending?: Failure;
  result?: Result;
  private readonly socket: Socket;
  private readonly calls = new Map<number, Call>();
  private readonly ready = deferred<Sandbox>();
  private readonly over = deferred<void>();
  readonly ended = this.over.promise;
  private input = Buffer.alloc(0);
  private lastId = 0;

  static open(kind: Kind): Promise<Sandbox> {
    return new Sandbox(kind).ready.promise;
  }

  static openPooled(kind: "browser" | "code"): Promise<Sandbox> {
    return new Sandbox(kind, `pooled ${kind}`).ready.promise;
  }

  private constructor(
    readonly kind: Kind,
    listener: (typeof KINDS)[number] = kind,
  ) {
    this.socket = connect(`/proc/self/fd/${3 + KINDS.indexOf(listener)}`);
    this.socket.on("data", (data) => this.read(data));
    this.socket.on("error", () => {});
    this.socket.on("close", () => this.end());
  }

  private read(data: Buffer): void {
    this.input = Buffer.concat([this.input, data]);
    for (let line; (line = this.input.indexOf("\n") + 1);) {
      const head: Head = JSON.parse(this.input.toString("utf8", 0, line));
      // All that follows is the events, which this server does not need.
      if (head.type === "ended") {
        this.result = head.result;
        this.socket.removeAllListeners("data").resume();
        return;
      }
      const end = line + (head.size ?? 0);
      if (this.input.length < end) return;
      this.deliver(head, this.input.subarray(line, end));
      this.input = this.input.subarray(end);
    }
  }

  private deliver(head: Head, data: Buffer): void {
    const id = head.id ?? 0;
    const call = this.calls.get(id);
    if (head.type === "ready") {
      [this.id, this.mayApprove] = [head.run_id, head.may_approve];
      this.ready.resolve(this);
    } else if (head.type !== "done" && head.type !== "error") {
      call?.receive(head, data);
    } else if (head.kind !== "ended") {
      this.calls.delete(id);
      const Kind = head.kind === "not_allowed" ? NotAllowed : Failure;
      call?.finish(head.type === "done" ? head : new Kind(head.message));
    }
  }

  private end(): void {
    const why = this.result ? describe(this.result) : "Paddock has ended the connection";
    const Ending = this.result?.pool?.stopped_with_all ? StoppedWithAll : Failure;
    this.ready.reject(new Ending(`The ${this.kind} sandbox did not start: ${why}`));
    this.ending = new Ending(
      `The ${this.kind} sandbox has ended, and what was in it is gone: ${why}. The next call gets a fresh one.`,
    );
    for (const call of this.calls.values()) call.finish(this.ending);
    this.over.resolve();
  }

  start(type: string, request: object = {}, take: Taker = () => {}): Call {
    const id = ++this.lastId;
    const send = (type: string, data?: Buffer, more?: object) => {
      // The connector takes a line that it cannot parse for the end of the connection.
      const line = JSON.stringify({ ...more, type, id, size: data?.length }, (_, value) => {
        if (typeof value === "string" && /[\0\p{Surrogate}]/u.test(value)) throw new Failure("That is no valid text.");
        return value;
      });
      this.socket.write(`${line}\n`);
      if (data) this.socket.write(data);
    };
    const call = new Call(send, take);
    send(type, undefined, request);
    if (this.ending) call.finish(this.ending);
    else this.calls.set(id, call);
    return call;
  }

  /** Ends the sandbox as a success. */
  async close(): Promise<Result> {
    await this.start("close").done.catch(() => {});
    await this.ended;
    if (!this.result) throw this.ending;
    return this.result;
  }

  /** Stops it, and publishes nothing. */
  drop(): void {
    this.socket.end();
  }
}
