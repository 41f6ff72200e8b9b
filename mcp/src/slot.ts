import type { Pool } from "./pool.js";
import type { Sandbox } from "./sandbox.js";

/** Takes a sandbox when it is first needed, and another once the model has heard of its end. */
export class Slot {
  private opening?: Promise<Sandbox>;
  current?: Sandbox;

  constructor(private readonly pool: Pool) {}

  async use<T>(action: (sandbox: Sandbox) => Promise<T>): Promise<T> {
    const opening = (this.opening ??= this.pool.take());
    let sandbox;
    try {
      sandbox = this.current = await opening;
      if (sandbox.ending) throw sandbox.ending;
      return await action(sandbox);
    } catch (error) {
      const isGone = !sandbox || error === sandbox.ending;
      if (isGone && this.opening === opening) this.opening = this.current = undefined;
      throw error;
    }
  }
}
