// The page of one run.
import { refreshCard } from "./card.js";
import { badge, byId, count, fill, keepAtEnd, make, moment, notify, quiet, setText } from "./dom.js";
import { NewestFrame, Replay } from "./frames.js";
import { act, addressOf, link } from "./link.js";
import { Screen } from "./screen.js";
import { Timeline } from "./timeline.js";

const MAX_OUTPUT = 1 << 19;
const HOSTS_SHOWN = 8;

const followOutput = keepAtEnd(byId("output"));

/** @type {(entry: any, state: string, tone: string) => HTMLElement} */
function hostItem({ host, why, option, plain, advice }, state, tone) {
  const other = plain && quiet(" or, for plain HTTP, ", make("code", {}, plain));
  const remedy =
    option && make("p", {}, advice ? "As an option of a run: " : "To allow it: ", make("code", {}, option), other);
  return make(
    "li",
    {},
    badge(state, tone),
    " ",
    make("bdi", {}, host),
    " ",
    quiet(why),
    advice && make("p", {}, advice),
    remedy,
  );
}

/** @type {(title: string, ...children: (Node | string)[]) => HTMLElement} */
const fold = (title, ...children) => make("details", {}, make("summary", {}, title), ...children);

/** @type {(hosts: any) => void} */
function showHosts(hosts) {
  const tones = { blocked: "bad", unreachable: "warn", allowed: "good" };
  const items = Object.entries(tones).flatMap(([state, tone]) =>
    hosts[state].map((/** @type {any} */ entry) => hostItem(entry, state, tone)),
  );
  const rest = items.splice(HOSTS_SHOWN);
  const { background } = hosts;
  const wasOpen = !!byId("hosts").querySelector("[open]");
  fill(
    byId("hosts"),
    items.length ? make("ul", { className: "hosts" }, ...items) : quiet("None."),
    rest.length > 0 && fold(count(rest.length, "more host"), make("ul", { className: "hosts" }, ...rest)),
    background.length > 0 && fold(`${background.length} of the browser's own, blocked`, quiet(background.join(", "))),
  );
  for (const details of byId("hosts").querySelectorAll("details")) details.open = wasOpen;
}

/** @type {(meters: any[]) => void} */
function showMeters(meters) {
  const cells = meters.map(({ name, text, part }) => {
    const bar = part !== undefined && make("meter", { value: part, ariaLabel: name });
    return make("div", {}, make("dt", {}, name), make("dd", {}, text, bar));
  });
  fill(byId("meters"), ...cells);
}

/** @type {(files: {rows: string[][], notes: string[]}) => void} */
function showFiles({ rows, notes }) {
  const lines = rows.map((row) => make("tr", {}, ...row.map((cell) => make("td", {}, cell))));
  fill(byId("files"), make("table", {}, ...lines), ...notes.map((note) => make("p", { className: "quiet" }, note)));
}

/** @type {(ending: any) => void} */
function showEnding({ headline, tone, notes, suspects }) {
  const items = suspects.map((/** @type {any} */ entry) => hostItem(entry, "not reached", "bad"));
  Object.assign(byId("ending"), { hidden: false, className: `ending ${tone}` });
  fill(
    byId("ending"),
    make("h2", {}, headline),
    items.length > 0 && make("ul", { className: "hosts" }, ...items),
    ...notes.map((/** @type {string} */ note) => make("p", {}, note)),
  );
}

/** @type {(about: any, seesAll: boolean) => void} */
function showAbout({ command, task, profile, labels, started, attempt }, seesAll) {
  const facts = [`Profile ${profile}`, `started ${moment(started)}`, attempt > 1 && `attempt ${attempt}`, labels];
  const earlier = seesAll && attempt > 1 && make("a", { href: addressOf(link.run, attempt - 1) }, "The attempt before");
  fill(
    byId("about"),
    make(task ? "p" : "code", { tabIndex: 0 }, task ? `Task: ${task}` : command),
    make("p", { className: "quiet" }, facts.filter(Boolean).join(" · "), " ", earlier),
  );
}

/** @type {(text: string) => void} */
function addOutput(text) {
  const output = byId("output");
  output.append(text);
  const whole = output.textContent ?? "";
  if (whole.length > MAX_OUTPUT)
    output.textContent = `[paddock: earlier output is not shown here; \`paddock logs\` has it]\n${whole.slice(-MAX_OUTPUT / 2)}`;
  followOutput();
}

export class RunPage {
  /** @param {{sees_all: boolean}} hello */
  constructor({ sees_all }) {
    this.seesAll = sees_all;
    this.timeline = new Timeline();
    /** @type {Screen | NewestFrame | Replay | undefined} */
    this.stage = undefined;
    fill(byId("output"));
    byId("ending").hidden = true;
    setText(byId("name"), link.run);
    Object.assign(byId("home"), { hidden: !sees_all, href: addressOf() });
    byId("stop").onclick = () => act("stop", "The run was told to stop.");
    this.setStage(undefined);
  }

  /** @type {(stage: Screen | NewestFrame | Replay | undefined, note?: string) => void} */
  setStage(stage, note) {
    this.close();
    this.stage = stage;
    byId("stage").hidden = !stage && !note;
    byId("run").classList.toggle("pictured", !!stage);
    fill(byId("stage"), stage?.element, note && quiet(note));
  }

  /** @type {(live: any, hasControl: boolean) => void} */
  showLive(live, hasControl) {
    if (live.has_screen && !(this.stage instanceof Screen)) this.setStage(new Screen());
    else if (live.frames && !this.stage) this.setStage(new NewestFrame());
    if (this.stage instanceof Screen) this.stage.update(live, hasControl);
    if (this.stage instanceof NewestFrame) this.stage.show(live.frames);
  }

  /** @returns {Promise<unknown>} */
  async giveBack() {
    if (this.stage instanceof Screen && this.stage.hasUntypedText)
      return notify("Press Type, or empty the field, first.");
    if (this.stage instanceof Screen) await this.stage.finishTyping();
    return act("give", "You gave control back.");
  }

  /** @type {(live: any, hasControl: boolean) => void} */
  showButtons(live, hasControl) {
    const toggleControl = () => void (hasControl ? this.giveBack() : act("take", ""));
    const take = byId("take");
    byId("stop").hidden = !live;
    take.hidden = !live?.has_screen || !live.may_take_over;
    take.onclick = toggleControl;
    take.setAttribute("aria-disabled", String(!!live?.is_taken_over && !hasControl));
    setText(take, hasControl ? "Give back" : "Take over");
    refreshCard({ hasControl, hasScreen: !!live?.has_screen, toggleControl });
  }

  /**
   * `view` has all parts, and `update` those that have just changed.
   * @type {(view: any, update: any) => {word: string, tone: string} | undefined}
   */
  show({ about, live, has_control, state }, update) {
    byId("run").hidden = !about;
    if (update.about) showAbout(update.about, this.seesAll);
    if (update.ending) showEnding(update.ending);
    if (update.meters) showMeters(update.meters);
    if (update.hosts) showHosts(update.hosts);
    if (update.files) showFiles(update.files);
    if (update.limits)
      fill(
        byId("limits"),
        ...update.limits.map((/** @type {string} */ text) => make("p", { className: "warning" }, text)),
      );
    if (update.rows) this.timeline.add(update.rows);
    if (update.frames) {
      const { times, note } = update.frames;
      this.setStage(times.length ? new Replay(times, this.timeline) : undefined, note);
    }
    const hasControl = !!live && has_control && link.isOpen;
    if (live && link.isOpen) this.showLive(live, hasControl);
    if (update.output) addOutput(update.output);
    if ("output_note" in update) setText(byId("output-note"), update.output_note);
    this.showButtons(live, hasControl);
    if (!live?.is_taken_over || live.is_paused) return state;
    return { word: hasControl ? "you are in control" : "another viewer is in control", tone: "warn" };
  }

  /** @returns {void} */
  close() {
    if (this.stage && "close" in this.stage) this.stage.close();
  }
}
