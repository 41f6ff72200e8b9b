// Carries out one action: asks a person if it is risky, does it, and finds out whether it had an effect.
import { setTimeout as sleep } from "node:timers/promises";
import { Action, check, isAllowed, pointsOf } from "../actions";
import { describe } from "../camera";
import { categoryOf, Concern, decide, OUTCOMES, waitForPerson } from "../confirm";
import { splitAtSecrets } from "../secrets";
import { Settings, uploadNames } from "../settings";
import { AddressBar } from "./address-bar";
import { choose, describeOptions, keepShut } from "./dropdown";
import { PageWatch } from "./effect";
import { checkSecrets, sendInput } from "./input";
import { chordOf, shortcutOf } from "./keys";
import { Session } from "./session";
import { DialogIsOpen, Tab } from "./tab";
import { concernBefore, concernIfSent, Target, targetOf } from "./target";

/** How long a page gets to start the request that an action causes. */
const REACTION_MS = 100;
/** How many more times an unchanged page is looked at, before the action counts as having done nothing. */
const MAX_LOOKS = 4;
const OPENS_LIST = ["Enter", "Space", "F4", "Alt+ArrowDown", "Alt+ArrowUp"];

type Kind<Type> = Extract<Action, { type: Type }>;

/** Models often leave out the scheme, as a person would. */
function addressOf(text: string, { page }: Tab): URL {
  const hasScheme = /^[a-z][a-z\d+.-]*:(?!\d+(\/|$))/i.test(text);
  let url;
  try {
    url = text.startsWith("/") ? new URL(text, page.url()) : new URL(hasScheme ? text : `https://${text}`);
  } catch {
    throw new Error("that is not an address");
  }
  if (url.protocol !== "http:" && url.protocol !== "https:")
    throw new Error("only http and https addresses can be opened");
  return url;
}

export class Operator {
  private readonly addressBar = new AddressBar();

  constructor(
    private readonly settings: Settings,
    private readonly session: Session,
  ) {}

  /** Returns whether the action had an effect. Throws the reason if it was not carried out. */
  async attempt(given: Action): Promise<boolean> {
    check(this.settings, given);
    if (await waitForPerson()) throw new Error("a person took over, and the screen may have changed");
    if (given.type !== "screenshot") this.session.recordAction(describe(given));
    await this.session.settle();
    const tab = await this.session.tab();
    const action = this.interpret(tab, given);
    if (!action || action.type === "screenshot") return true;
    if (action.type === "wait") return sleep((action.seconds ?? 1) * 1000, true);
    if (tab.dialog && action.type !== "dialog") throw new DialogIsOpen();
    switch (action.type) {
      case "navigate":
      case "reload":
      case "back":
      case "forward":
        await this.travel(tab, action);
        break;
      case "select":
        await this.select(tab, action);
        break;
      case "dialog":
        await this.answerDialog(tab, action);
        break;
      case "upload":
        await this.upload(tab, action);
        break;
      default:
        return this.useInput(tab, action);
    }
    await this.awaitRequests();
    return true;
  }

  /** Turns keys that are meant for the browser into what they do there. Returns nothing if no more is to be done. */
  private interpret(tab: Tab, given: Action): Action | undefined {
    const chord = chordOf(given);
    if (tab.dialog && (chord === "Enter" || chord === "Escape")) return { type: "dialog", accept: chord === "Enter" };
    if (given.type === "click" && (given.button === "back" || given.button === "forward"))
      return { type: given.button };
    const shortcut = shortcutOf(given);
    if (shortcut === "address bar") {
      if (!isAllowed(this.settings, "navigate")) throw new Error("this task does not allow going to an address");
      this.addressBar.focus();
      this.session.note("The address bar has the focus, though screenshots do not show it.");
      return undefined;
    }
    const action = this.addressBar.take(shortcut ?? given);
    if (action) check(this.settings, action);
    return action;
  }

  /** Throws unless the action may go ahead. */
  private async confirm(concern: Concern): Promise<void> {
    const decision = await decide(this.settings, concern);
    if (decision !== "go") throw new Error(OUTCOMES[decision]);
  }

  /** Throws if the action caused a request that a person did not let go. */
  private async awaitRequests(): Promise<void> {
    await sleep(REACTION_MS);
    await this.session.idle();
    const decision = await this.session.requests.outcome();
    if (decision !== "go") throw new Error(OUTCOMES[decision]);
  }

  private async travel(tab: Tab, action: Kind<"navigate" | "reload" | "back" | "forward">): Promise<void> {
    const { page } = tab;
    const options = { waitUntil: "commit", timeout: 0 } as const;
    let go: () => Promise<unknown> = () => page.reload(options);
    if (action.type === "navigate") {
      const url = addressOf(action.url, tab);
      if (!this.session.admits(url.href, true)) throw new Error("that address is outside this task's sites");
      go = () => page.goto(url.href, options);
    } else if (action.type !== "reload") {
      const isBack = action.type === "back";
      if (await tab.bounded(tab.hasHistory(isBack ? -1 : 1)))
        go = () => (isBack ? page.goBack(options) : page.goForward(options));
      else if (isBack && this.session.tabCount() > 1) go = () => page.close();
      else throw new Error(`there is no page to go ${action.type} to`);
    }
    tab.list = tab.chooser = undefined;
    this.session.requests.expect({ category: "submit", action: `use the browser's "${action.type}"`, data: "" }, false);
    await tab.untilDialog(go()).catch(async (error) => {
      await this.awaitRequests();
      if (!/Download is starting/.test(error.message)) throw error;
    });
  }

  private async select(tab: Tab, action: Kind<"select">): Promise<void> {
    const target = await tab.bounded(targetOf(tab.page.mainFrame(), action));
    this.session.requests.expect(concernIfSent(action, { ...target, label: action.option }), false);
    await tab.untilDialog(choose(tab.list ?? target.handle, action.option));
    tab.list = undefined;
  }

  private async answerDialog(tab: Tab, { accept, text }: Kind<"dialog">): Promise<void> {
    const { dialog } = tab;
    if (!dialog) throw new Error("no dialog is open");
    if (splitAtSecrets(this.settings, text ?? "").length > 1)
      throw new Error("a secret can be typed only into a page's field");
    const message = dialog.message();
    const category = accept ? categoryOf(message) : undefined;
    const concern = {
      category: category ?? "submit",
      action: `${accept ? "accept" : "dismiss"} the dialog "${message.slice(0, 200)}"`,
      data: text ?? "",
    };
    const decision = category ? await decide(this.settings, concern) : "go";
    await this.session.requests.resume(concern, !!category && decision === "go");
    // The person may have answered it on the screen.
    if (tab.dialog === dialog) {
      tab.dialog = undefined;
      await (accept && decision === "go" ? dialog.accept(text ?? dialog.defaultValue()) : dialog.dismiss());
    }
    if (decision !== "go") throw new Error(`${OUTCOMES[decision]}, and the dialog is closed`);
  }

  private async upload(tab: Tab, { files }: Kind<"upload">): Promise<void> {
    const { chooser } = tab;
    const names = uploadNames(this.settings);
    if (!files.every((name) => names.includes(name)))
      throw new Error(`this task may upload ${names.length ? `only ${names.join(", ")}` : "no file"}`);
    if (!chooser) throw new Error("no file chooser is open; click the page's control for it first");
    if (files.length > 1 && !chooser.isMultiple()) throw new Error("the page takes only one file");
    const frame = await tab.bounded(chooser.element().ownerFrame());
    const concern = {
      category: "upload",
      action: `upload to ${new URL((frame ?? tab.page).url()).host}`,
      data: files.join(", "),
    };
    await this.confirm(concern);
    this.session.requests.expect(concern, true);
    tab.chooser = undefined;
    await tab.untilDialog(chooser.setFiles(files.map((name) => this.settings.uploads?.[name] ?? "")));
  }

  /** The mouse and the keyboard. */
  private async useInput(tab: Tab, action: Action): Promise<boolean> {
    if (tab.list && this.closesList(tab, action)) return true;
    const main = tab.page.mainFrame();
    const target = await tab.bounded(targetOf(main, action, pointsOf(action)[0]));
    if (action.type === "type") checkSecrets(this.settings, action.text, target.frame);
    if (action.type === "type" && target.isOneLine && /[\r\n\t]/.test(action.text)) return this.typeInParts(action);
    const clicks = action.type === "double_click" || (action.type === "click" && (action.button ?? "left") === "left");
    if (target.isDropdown && (clicks || OPENS_LIST.includes(chordOf(action))))
      return this.openList(tab, action, target);
    const concern = concernBefore(this.settings, action, target);
    if (concern) await this.confirm(concern);
    const onlyTypes = action.type === "type" && target.isField && !/[\r\n\t]/.test(action.text);
    const maySend = !onlyTypes && action.type !== "move" && action.type !== "scroll";
    // Leave to type sensitive data is not leave to send it.
    if (maySend)
      this.session.requests.expect(concernIfSent(action, target), !!concern && concern.category !== "sensitive_data");

    const watch = await tab.bounded(PageWatch.start(target, main, clicks));
    const { activity } = this.session;
    try {
      await tab.untilDialog(sendInput(tab.page, this.settings, action));
      if (maySend) await this.awaitRequests();
      if (action.type === "move" || (clicks && target.isField)) return true;
      const hasEffect = await this.sawEffect(tab, watch, activity, !onlyTypes);
      if (action.type === "type") await this.checkTyping(tab, action.text, target, hasEffect, onlyTypes);
      return hasEffect;
    } finally {
      watch.stop();
    }
  }

  /** Tab and Enter leave a one-line field or send its form, so each is judged as the key press that it is. */
  private async typeInParts({ text, replaces }: Kind<"type">): Promise<boolean> {
    let hasEffect = false;
    for (const [index, part] of text.split(/(\r\n|[\r\n\t])/).entries()) {
      const typed: Action = { type: "type", text: part, replaces: replaces && index === 0 };
      const action: Action = index % 2 ? { type: "keypress", keys: [part === "\t" ? "Tab" : "Enter"] } : typed;
      if (part && (await this.useInput(await this.session.tab(), action))) hasEffect = true;
    }
    return hasEffect;
  }

  /** `activity` is the session's count from before the action. */
  private async sawEffect(tab: Tab, watch: PageWatch, activity: number, countsActivity: boolean): Promise<boolean> {
    for (let looks = 0; ; looks++) {
      if (tab.dialog || (countsActivity && this.session.activity !== activity)) return true;
      if (await tab.bounded(watch.hasChanged()).catch(() => true)) return true;
      if (looks === MAX_LOOKS) return false;
      await sleep(REACTION_MS);
    }
  }

  /** Text that went nowhere stops the batch, since the next action would send a form without it. */
  private async checkTyping(
    tab: Tab,
    text: string,
    { handle, isField, isDate, isDropdown }: Target,
    hasEffect: boolean,
    onlyTypes: boolean,
  ): Promise<void> {
    if (!hasEffect) throw new Error(isField ? "the field did not take the text" : "no field has the focus");
    if (!isField && !isDropdown) return this.session.note("No text field had the focus while you typed.");
    if (!onlyTypes || isDate) return;
    const value = await tab.bounded(handle.inputValue()).catch(() => undefined);
    const typed = splitAtSecrets(this.settings, text).filter((_, index) => index % 2 === 0);
    if (value !== undefined && !typed.every((part) => value.includes(part)))
      this.session.note("The field cut or changed the text that you typed.");
  }

  private async openList(tab: Tab, action: Action, target: Target): Promise<boolean> {
    if (action.type !== "keypress") {
      await tab.bounded(keepShut(target.handle));
      await tab.bounded(sendInput(tab.page, this.settings, { type: "click", ...pointsOf(action)[0] }));
    }
    tab.list = target.handle;
    const options = await tab.bounded(describeOptions(target.handle, this.settings, this.session.secrets));
    const how = isAllowed(this.settings, "select") ? "control_browser's select" : "the arrow keys and Enter";
    this.session.note(`A dropdown list is open, though screenshots do not show it. Choose with ${how}. ${options}`);
    return true;
  }

  /** As for a person, a click beside an open list only closes it. Returns whether the action is used up. */
  private closesList(tab: Tab, action: Action): boolean {
    const chord = chordOf(action);
    if (["click", "double_click", "drag"].includes(action.type)) {
      tab.list = undefined;
      throw new Error("a dropdown list was open, and the mouse only closed it; its options cannot be clicked");
    }
    if (action.type === "type" && /[\r\n]/.test(action.text))
      throw new Error("a dropdown list is open; press Enter by itself");
    const closes = chord === "Escape" || OPENS_LIST.includes(chord);
    if (closes || chord.endsWith("Tab")) tab.list = undefined;
    return closes;
  }
}
