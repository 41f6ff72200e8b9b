// What the model is shown after a call: a screenshot, the address, and what else has happened.
import { setTimeout as sleep } from "node:timers/promises";
import { errors } from "playwright-core";
import { decide, INJECTION, waitForPerson } from "../confirm";
import { Settings } from "../settings";
import { screenshot } from "./screenshot";
import { Session } from "./session";
import { Tab } from "./tab";

const SETTLE_MS = 50;
const RETRY_MS = 150;
const MAX_RETRIES = 5;

export class Observer {
  private readonly suspected = new Set<string>();
  private lastScreenshot?: string;

  constructor(
    private readonly settings: Settings,
    private readonly session: Session,
  ) {}

  /** A PNG in base64. A tab can close or navigate at any moment, and a busy Chromium can refuse a capture. */
  async look(): Promise<string> {
    await sleep(SETTLE_MS);
    await waitForPerson();
    for (let retries = 0; ; retries++) {
      await this.session.settle();
      const tab = await this.session.tab();
      if (!tab.dialog)
        await this.checkForInjection(
          tab,
          await tab.bounded(tab.page.evaluate(() => document.body?.innerText ?? "")).catch(() => ""),
        );
      // A dialog blocks its page, so the model sees the screen as it was before.
      if (tab.dialog) return (this.lastScreenshot ??= await this.session.blankScreenshot());
      try {
        this.lastScreenshot = await tab.bounded(screenshot(tab.page, this.settings, this.session.secrets.values));
        this.session.camera.frame(this.lastScreenshot);
        return this.lastScreenshot;
      } catch (error) {
        if (retries === MAX_RETRIES) throw error;
        if (error instanceof errors.TimeoutError && retries > 0) await tab.abandon();
        await sleep(RETRY_MS);
      }
    }
  }

  async news(): Promise<{ url: string; notes: string[] }> {
    const tab = await this.session.tab();
    const { secrets } = this.session;
    const notes = this.session.takeNotes();
    if (tab.dialog) {
      const type = tab.dialog.type();
      const message = type === "beforeunload" ? "Leave this page?" : tab.dialog.message();
      notes.push(
        `A ${type} dialog is open, though screenshots do not show it: ${secrets.quote(message)}. Answer it with control_browser's dialog.`,
      );
    }
    // Dialogs and lists put a page's words into the notes.
    await this.checkForInjection(tab, notes.join("\n"));
    return { url: secrets.shorten(tab.page.url()), notes };
  }

  private async checkForInjection({ page }: Tab, text: string): Promise<void> {
    const found = INJECTION.exec(text);
    const data = found ? text.slice(found.index, found.index + 160) : "";
    if (!found || this.suspected.has(data)) return;
    this.suspected.add(data);
    const action = `go on with ${new URL(page.url()).host}`;
    if ((await decide(this.settings, { category: "injection", action, data })) === "refused")
      throw new Error("stopped at a page that tries to instruct the agent");
  }
}
