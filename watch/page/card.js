// The card of one waiting question.
//
// An answer names the question that the card was made for, and a card stays until its question is
// closed. A new card takes no answer until it has been in view, and left alone, for a second. So no
// click or key that was meant for one question can reach the next.
import { byId, fill, make, notify, quiet, setText } from "./dom.js";
import { act, addressOf, link, serverTime } from "./link.js";

const READING_MS = 1000;
const JSON_STRING = /("(?:[^"\\]|\\.)*"?)/;

/** @type {any[]} */
let questions = [];
/** @type {Card | undefined} */
let shown;
/** What the card depends on besides its question. */
const situation = { isStale: false, hasControl: false, hasScreen: false, toggleControl: () => {} };

/** @type {(due: number) => string} */
export function countdown(due) {
  const seconds = Math.max(0, Math.ceil((due - serverTime()) / 1000));
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
}

/** @type {(caption: string, fields: string[][]) => HTMLElement} */
function fieldTable(caption, fields) {
  const rows = fields.map(([name, value]) =>
    make("tr", {}, make("th", { scope: "row" }, make("bdi", {}, name)), make("td", {}, make("bdi", {}, value))),
  );
  return make("table", { className: "fields" }, make("caption", {}, caption), ...rows);
}

/**
 * Each string is boxed, so that nothing in it can pass for the JSON around it.
 * @type {(text: string) => HTMLElement}
 */
const jsonBlock = (text) =>
  make(
    "pre",
    { className: "json" },
    ...text.split(JSON_STRING).map((part, at) => (at % 2 ? make("bdi", {}, part) : part)),
  );

/** @type {(question: any) => HTMLElement} */
function makeBody({ text, target, query, about_body, fields, json, body }) {
  const caption = `Body: ${about_body}`;
  return make(
    "div",
    { className: "details", tabIndex: 0, role: "region", ariaLabel: "What is asked" },
    text && make("p", {}, text),
    target && make("p", { className: "target" }, target),
    query?.length > 0 && fieldTable("Query", query),
    fields && fieldTable(caption, fields),
    (json ?? body) && make("p", { className: "quiet" }, caption),
    json && jsonBlock(json),
    body && make("pre", {}, body),
  );
}

class Card {
  /** @param {any} question */
  constructor(question) {
    this.question = question;
    this.armedAt = performance.now() + READING_MS;
    this.isAnswered = false;
    this.place = quiet();
    this.timer = make("span", { className: "countdown", role: "timer" });
    this.more = make("p", { className: "warning", hidden: true });
    this.steps = [-1, 1].map((step) => {
      const properties = { className: "step", ariaLabel: step < 0 ? "Previous question" : "Next question" };
      return make("button", { ...properties, onclick: () => turn(step) }, step < 0 ? "‹" : "›");
    });
    this.yes = this.button("yes", () => this.agreement[1]());
    this.no = this.button("", () => this.answer("deny", "Denied."));
    this.no.textContent = "Deny";
    this.details = makeBody(question);
    const { title, run, warnings = [], may_answer, refusal } = question;
    this.element = make(
      "article",
      { className: "card", tabIndex: -1, ariaLabel: title },
      make("div", { className: "top" }, make("h2", { role: "alert" }, title), this.steps[0], this.place, this.steps[1]),
      !link.run && make("a", { href: addressOf(run) }, `Run ${run}`),
      this.details,
      this.more,
      ...warnings.map((/** @type {string} */ text) => make("p", { className: "warning" }, text)),
      make("p", { className: "quiet" }, this.timer, `If it is refused, ${refusal}.`),
      may_answer
        ? make("div", { className: "answers" }, this.yes, this.no)
        : make("p", {}, `A job's submitter cannot answer. Root can, with “paddock approve ${question.id}”.`),
    );
  }

  get isArmed() {
    return performance.now() >= this.armedAt && !this.isAnswered && !situation.isStale;
  }

  /** @returns {void} */
  disarm() {
    this.armedAt = performance.now() + READING_MS;
    this.refresh();
  }

  /**
   * It is not `disabled`, since a press that comes too early has to start the wait again.
   * @type {(className: string, action: () => void) => HTMLButtonElement}
   */
  button(className, action) {
    let wasEarly = false;
    const press = () => {
      wasEarly = !this.isArmed;
      if (wasEarly) this.disarm();
    };
    return make("button", {
      className,
      onpointerdown: press,
      onkeydown: (/** @type {KeyboardEvent} */ { key }) => void (["Enter", " "].includes(key) && press()),
      onclick: () => {
        if (this.isArmed && !wasEarly) action();
        wasEarly = false;
        this.disarm();
      },
    });
  }

  /** @type {(verb: string, done: string) => Promise<void>} */
  async answer(verb, done) {
    this.isAnswered = true;
    this.refresh();
    this.isAnswered = await act(`${verb}/${this.question.id}`, done, this.question.run);
  }

  /** @returns {[string, () => void]} */
  get agreement() {
    const { kind, run } = this.question;
    if (kind !== "hand_over") return ["Approve", () => this.answer("approve", "Approved.")];
    if (!link.run) return ["Open the run", () => location.assign(addressOf(run))];
    if (!situation.hasScreen) return ["It is done", () => this.answer("approve", "Answered.")];
    return [situation.hasControl ? "Done: give back" : "Take over", situation.toggleControl];
  }

  /** @returns {void} */
  refresh() {
    if (document.hidden || situation.isStale) this.armedAt = performance.now() + READING_MS;
    const { due, id } = this.question;
    const { scrollHeight, scrollTop, clientHeight } = this.details;
    setText(this.place, `${questions.findIndex((one) => one.id === id) + 1} of ${questions.length}`);
    setText(this.timer, due ? `${countdown(due)} left to answer. ` : "");
    setText(this.yes, this.agreement[0]);
    this.more.hidden = scrollHeight <= clientHeight + 1;
    setText(
      this.more,
      scrollHeight - scrollTop > clientHeight + 4 ? "Scroll for more of it." : "That is the end of it.",
    );
    for (const step of this.steps) step.hidden = questions.length < 2;
    for (const button of [this.yes, this.no]) button.setAttribute("aria-disabled", String(!this.isArmed));
  }
}

/**
 * The focus moves to the card itself, and never to a button that could answer it.
 * @type {(question: any, takesFocus?: boolean) => void}
 */
export function showCard(question, takesFocus = byId("dock").contains(document.activeElement)) {
  shown = question && new Card(question);
  fill(byId("dock"), shown?.element);
  document.body.classList.toggle("asking", !!shown);
  if (takesFocus) shown?.element.focus();
  shown?.refresh();
}

/** @type {(step: number) => void} */
function turn(step) {
  const index = questions.findIndex(({ id }) => id === shown?.question.id);
  showCard(questions.at((index + step) % questions.length), true);
}

/** @type {(open: any[]) => void} */
export function setQuestions(open) {
  questions = open;
  const same = open.find(({ id }) => id === shown?.question.id);
  if (shown && same) {
    shown.question = same;
    return shown.refresh();
  }
  if (shown && !shown.isAnswered) {
    const { due, kind } = shown.question;
    if (due && due <= serverTime() + 500) notify("Nobody answered in time, so that was refused.");
    else if (kind !== "hand_over" || !situation.hasControl)
      notify("That question was withdrawn, or answered elsewhere.");
  }
  showCard(open[0]);
}

/** @type {(news: Partial<typeof situation>) => void} */
export function refreshCard(news) {
  Object.assign(situation, news);
  shown?.refresh();
}

// A hidden page gets no timers, so it cannot have noticed that it was hidden.
document.addEventListener("visibilitychange", () => shown?.disarm());
