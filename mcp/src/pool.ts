// Keeps sandboxes of one kind warmed up and frozen. Whatever goes wrong with one of them, the call
// gets a sandbox that is opened for it, and hears of a failure only if that fails too. But an
// emergency stop also ends a call that waits for one.
import { Sandbox, StoppedWithAll } from "./sandbox.js";

/** The call that has taken a sandbox gets the processors first. */
const REFILL_DELAY_MS = 3000;

/** It has no sandbox if that did not start or warm up, and is rejected if that was for an emergency stop. */
type Member = Promise<Sandbox | undefined>;

export class Pool {
  private readonly members = new Set<Member>();

  constructor(
    private readonly kind: "browser" | "code",
    private readonly size: number,
    private readonly warmUp: (sandbox: Sandbox) => Promise<void> = async () => {},
  ) {
    this.fill();
  }

  private fill(): void {
    while (this.members.size < this.size) {
      const member = this.open();
      this.members.add(member);
      void this.keep(member);
    }
  }

  private async discard(sandbox?: Sandbox): Promise<void> {
    sandbox?.drop();
    await sandbox?.ended;
    if (sandbox?.ending instanceof StoppedWithAll) throw sandbox.ending;
  }

  private async open(): Member {
    let sandbox;
    try {
      sandbox = await Sandbox.openPooled(this.kind);
      await this.warmUp(sandbox);
      return sandbox;
    } catch (error) {
      await this.discard(sandbox);
      if (error instanceof StoppedWithAll) throw error;
      console.error(`paddock mcp: no ${this.kind} sandbox is kept ready: ${JSON.stringify((error as Error).message)}`);
    }
  }

  /** After a failed warm-up or an emergency stop, the place stays empty until the next take. */
  private async keep(member: Member): Promise<void> {
    const sandbox = await member.catch(() => undefined);
    const freezing = sandbox && this.members.has(member) ? sandbox.start("freeze").done : undefined;
    const hasWaited = await freezing?.catch(() => {});
    await sandbox?.ended;
    if (this.members.delete(member) && hasWaited && !(sandbox?.ending instanceof StoppedWithAll)) this.fill();
  }

  private async takeReady(): Promise<Sandbox | undefined> {
    for (const member of this.members) {
      this.members.delete(member);
      const sandbox = await member;
      if (await sandbox?.start("take", { run: {} }).done.catch(() => {})) return sandbox;
      await this.discard(sandbox);
    }
  }

  async take(): Promise<Sandbox> {
    const sandbox = (await this.takeReady()) ?? (await Sandbox.open(this.kind));
    setTimeout(() => sandbox.ending ?? this.fill(), REFILL_DELAY_MS);
    return sandbox;
  }
}
