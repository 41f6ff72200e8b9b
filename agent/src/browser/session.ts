// The browser, its URL filter, and what happens in it unasked: tabs, dialogs and downloads.
import { renameSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Browser, BrowserContext, chromium, Dialog, Page } from "playwright-core";
import { isAllowed } from "../actions";
import { Camera, describe } from "../camera";
import { categoryOf, decide } from "../confirm";
import { Secrets } from "../secrets";
import { firstLine, readSecret, Settings, uploadNames, VIEWPORT } from "../settings";
import { Downloads } from "./downloads";
import { RequestGuard } from "./requests";
import { allows } from "./rules";
import { screenshot } from "./screenshot";
import { PageIsStuck, Tab } from "./tab";

const TIMEOUT_MS = 15000;
const MAX_NOTES = 20;
const SAVE_TIMEOUT_MS = 3000;
const FRAME_TIMEOUT_MS = 3000;
/** The file of --login, which Paddock writes back to the caller's when the run ends. */
const LOGIN = process.env.PADDOCK_LOGIN;

export class Session {
  readonly blocked = new Set<string>();
  readonly downloads = new Downloads();
  readonly secrets: Secrets;
  readonly requests: RequestGuard;
  /** Counts requests, navigations, tabs, dialogs and downloads: the effects that a page's content does not show. */
  activity = 0;
  private readonly notes = new Set<string>();
  private readonly tabs = new WeakMap<Page, Tab>();
  private readonly pending = new Set<Promise<unknown>>();

  private constructor(
    private readonly settings: Settings,
    private readonly browser: Browser,
    private readonly context: BrowserContext,
    readonly camera: Camera,
  ) {
    this.secrets = new Secrets(settings);
    this.requests = new RequestGuard(settings, this.secrets, (text) => this.note(text));
  }

  static async open(settings: Settings, camera: Camera): Promise<Session> {
    const { DISPLAY, PADDOCK_BROWSER } = process.env;
    const browser = await chromium.launch({
      executablePath: PADDOCK_BROWSER,
      chromiumSandbox: true,
      headless: !DISPLAY,
      // Without a UTF-8 locale, Chromium drops an upload whose name is not ASCII.
      env: { LANG: "C.UTF-8", ...(DISPLAY && { DISPLAY }) },
      args: ["--disable-extensions", "--window-position=0,0"],
    });
    const saved = settings.storage_state && readStorageState(settings.storage_state);
    const context = await browser.newContext({
      viewport: VIEWPORT,
      serviceWorkers: "block",
      storageState: saved || LOGIN,
    });
    context.setDefaultTimeout(TIMEOUT_MS);
    const session = new Session(settings, browser, context, camera);
    await session.filter();
    context.on("page", (page) => session.adopt(page));
    context.on("dialog", (dialog) => session.track(session.meetDialog(dialog)));
    session.recordAction(describe({ type: "navigate", url: settings.url }));
    await session.openStartPage(checkSelectors).finally(() => session.recordFrame());
    return session;
  }

  /** The newest tab. */
  async tab(): Promise<Tab> {
    const page = this.context.pages().at(-1);
    if (page) return this.adopt(page);
    this.note("The last tab closed, so the start page was opened again.");
    return this.openStartPage();
  }

  tabCount(): number {
    return this.context.pages().length;
  }

  /** Keeps a sentence for the model's next result. */
  note(text: string): void {
    this.activity++;
    this.notes.add(text);
  }

  takeNotes(): string[] {
    const notes = [...this.notes];
    this.notes.clear();
    return notes.length > MAX_NOTES
      ? [...notes.slice(0, MAX_NOTES), `${notes.length - MAX_NOTES} more things happened.`]
      : notes;
  }

  /** Waits for downloads, new tabs and held requests. */
  async idle(): Promise<void> {
    await Promise.all(this.pending);
  }

  /** Also waits for the page's load. */
  async settle(): Promise<void> {
    await this.idle();
    const tab = await this.tab();
    await tab.loaded();
    if (!tab.dialog) await this.saveLogin();
  }

  /** A dialog that the model has left open would block the checks of the result. */
  async dismissDialog(): Promise<void> {
    const tab = await this.tab();
    const { dialog } = tab;
    tab.dialog = undefined;
    await dialog?.dismiss();
  }

  /** For when a dialog blocks the page before any screenshot of it was taken. */
  async blankScreenshot(): Promise<string> {
    const page = await this.browser.newPage({ viewport: VIEWPORT });
    return (await page.screenshot().finally(() => page.close())).toString("base64");
  }

  /** Adds a line to the timeline of --record. */
  recordAction(text: string): void {
    this.camera.action(this.secrets.hide(text));
  }

  /** Records the screen at a moment when the model is not shown it. A page that spins never answers. */
  async recordFrame(): Promise<void> {
    const page = this.context.pages().at(-1);
    if (!this.camera.isOn || !page || this.tabs.get(page)?.dialog) return;
    const taken = screenshot(page, this.settings, this.secrets.values).catch(() => null);
    const image = await Promise.race([taken, sleep(FRAME_TIMEOUT_MS, null)]);
    if (image) this.camera.frame(image);
  }

  /** After each step, since a run can be killed at any time. A page that spins never answers. */
  async saveLogin(): Promise<void> {
    if (!LOGIN) return;
    const state = await Promise.race([this.context.storageState().catch(() => null), sleep(SAVE_TIMEOUT_MS, null)]);
    if (!state) return console.error("agent: the browser did not give its login this time");
    writeFileSync(`${LOGIN}.new`, JSON.stringify(state));
    renameSync(`${LOGIN}.new`, LOGIN);
  }

  close(): Promise<void> {
    return this.browser.close();
  }

  /** Whether the task's rules allow an address. One that they do not is recorded as blocked. */
  admits(text: string, navigates: boolean): boolean {
    const url = new URL(text);
    if (allows(this.settings, url, navigates)) return true;
    const site = `${url.protocol}//${url.host}`;
    if (!this.blocked.has(site)) console.error(`agent: blocked ${site}`);
    if (navigates) this.note(`${site} is outside this task's sites, and was blocked.`);
    this.blocked.add(site);
    return false;
  }

  private async openStartPage(whileBlank?: typeof checkSelectors): Promise<Tab> {
    const tab = this.adopt(await this.context.newPage());
    await whileBlank?.(tab.page, this.settings);
    await tab.untilDialog(tab.page.goto(this.settings.url)).catch((error) => {
      if (!(error instanceof PageIsStuck)) throw error;
    });
    return tab;
  }

  /** Playwright's own routing misses redirects. The browser's sees each hop of each tab. */
  private async filter(): Promise<void> {
    const devtools = await this.browser.newBrowserCDPSession();
    devtools.on("Fetch.requestPaused", (paused) => {
      const { requestId, request, resourceType } = paused;
      const pass = () => devtools.send("Fetch.continueRequest", { requestId }).catch(() => {});
      const fail = (errorReason: "BlockedByClient" | "Aborted") =>
        devtools.send("Fetch.failRequest", { requestId, errorReason }).catch(() => {});
      if (paused.responseStatusCode || paused.responseErrorReason) {
        this.downloads.noteLength(request.url, paused.responseHeaders ?? []);
        return void pass();
      }
      if (["Document", "XHR", "Fetch"].includes(resourceType)) this.activity++;
      if (!this.admits(request.url, resourceType === "Document")) fail("BlockedByClient");
      else if (!this.requests.holds(request, resourceType)) pass();
      // An aborted form stays on the screen as it was filled in.
      else
        this.track(
          this.requests
            .decide(request, resourceType)
            .catch(() => false)
            .then((goes) => (goes ? pass() : fail("Aborted"))),
        );
    });
    await devtools.send("Fetch.enable", { patterns: [{}, { resourceType: "Document", requestStage: "Response" }] });
    await this.context.routeWebSocket(
      (url) => !this.admits(url.href, false),
      (socket) => socket.close(),
    );
  }

  /** Its tab would show nothing, or only an error, in front of the page that opened it. */
  private async closeIfBlocked(tab: Tab): Promise<void> {
    await tab.loaded();
    const wasHeldBack = !tab.page.url() && (await this.requests.outcome()) !== "go";
    if (!wasHeldBack) await tab.bounded(tab.page.waitForLoadState()).catch(() => {});
    if (wasHeldBack || tab.page.url().startsWith("chrome-error:")) await tab.page.close();
    else this.note("A new tab opened, and is now in front. Going back from its first page closes it.");
  }

  private track(work: Promise<unknown>): void {
    this.activity++;
    const tracked = work.catch((error) => this.note(firstLine(error))).finally(() => this.pending.delete(tracked));
    this.pending.add(tracked);
  }

  /** Returns the page's tab, which it sets up the first time. */
  private adopt(page: Page): Tab {
    const known = this.tabs.get(page);
    if (known) return known;
    const tab = new Tab(
      page,
      (text) => this.note(text),
      () => this.requests.pageChanged(),
    );
    this.tabs.set(page, tab);
    if (this.tabCount() > 1) this.track(this.closeIfBlocked(tab));
    page.on("framenavigated", () => this.activity++);
    page.on("download", (download) => this.track(this.downloads.save(download).then((text) => this.note(text))));
    page.on("filechooser", (chooser) => {
      tab.chooser = chooser;
      const mayUpload = uploadNames(this.settings).length && isAllowed(this.settings, "upload");
      this.note(
        mayUpload
          ? "A file chooser is open. Answer it with control_browser's upload."
          : "There are no files here to upload.",
      );
    });
    page.on("crash", () => {
      this.note("The tab crashed.");
      this.track(page.close());
    });
    return tab;
  }

  /** An alert has only one answer. Any other dialog waits for the model, if that may answer dialogs. */
  private async meetDialog(dialog: Dialog): Promise<void> {
    const page = dialog.page();
    const isAlert = dialog.type() === "alert";
    if (page && !isAlert && isAllowed(this.settings, "dialog")) return this.adopt(page).holdDialog(dialog);
    const message = dialog.message();
    const category = isAlert ? undefined : categoryOf(message);
    const concern = {
      category: category ?? "submit",
      action: `accept the dialog "${message.slice(0, 200)}"`,
      data: "",
    };
    const accepted = !category || (await decide(this.settings, concern)) === "go";
    if (category) await this.requests.resume(concern, accepted);
    this.note(`A dialog of the page was ${accepted ? "accepted" : "dismissed"}: ${this.secrets.quote(message)}.`);
    await (accepted ? dialog.accept() : dialog.dismiss());
  }
}

/** A wrong selector should not come to light only after the model has acted. */
async function checkSelectors(page: Page, { masks, verify }: Settings): Promise<void> {
  for (const [key, selectors] of Object.entries({ masks, "verify.selector": [verify?.selector] }))
    for (const selector of (selectors ?? []).filter((given) => typeof given === "string"))
      await page
        .locator(selector)
        .count()
        .catch(() => Promise.reject(new Error(`agent.${key}: ${JSON.stringify(selector)} is not a CSS selector`)));
}

/** A syntax error would quote the cookies. */
function readStorageState(name: string): { cookies: []; origins: [] } {
  try {
    return JSON.parse(readSecret(name));
  } catch {
    throw new Error(`the secret ${name} is not a Playwright storage state`);
  }
}
