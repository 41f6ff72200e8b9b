// A run's events and frames, in order. Only a window of them is in the document, so that ten
// thousand cost no more than a few hundred.
import { arrange, byId, clock, count, fill, keepAtEnd, make, setText } from "./dom.js";

const WINDOW = 300;
const MAX_FOLDED_SHOWN = 2000;

const followTimeline = keepAtEnd(byId("timeline"));

/** @typedef {{time: number, text: string, tone?: string, noise?: boolean, frame?: number}} Row */
/** @typedef {{time: number, rows: Row[], element?: HTMLElement}} Entry A row, or a stretch of noise. */

export class Timeline {
  constructor() {
    this.box = byId("timeline");
    this.list = make("ol", { className: "timeline" });
    this.earlier = make("button", { onclick: () => this.turnTo(this.first - WINDOW / 2) });
    this.later = make("button", { onclick: () => this.turnTo(this.first + WINDOW / 2) });
    /** @type {Entry[]} */
    this.entries = [];
    /** The index of the first entry in the window. */
    this.first = 0;
    /** @type {((frame: number) => void) | undefined} */
    this.onChoose = undefined;
    /** @type {number[]} */
    this.frameTimes = [];
    fill(this.box, this.earlier, this.list, this.later);
    this.draw();
  }

  /** @type {(rows: Row[]) => void} */
  add(rows) {
    const follows = this.first + WINDOW >= this.entries.length;
    for (const row of rows) {
      const last = this.entries.at(-1);
      if (row.noise && last?.rows[0].noise) last.rows.push(row);
      else this.entries.push({ time: row.time, rows: [row] });
    }
    if (follows) this.first = Math.max(0, this.entries.length - WINDOW);
    this.draw();
    followTimeline();
  }

  /** @type {(times: number[], onChoose: (frame: number) => void) => void} */
  addFrames(times, onChoose) {
    Object.assign(this, { frameTimes: times, onChoose });
    const frames = times.map((time, frame) => ({ time, rows: [{ time, frame, text: `Frame ${frame + 1}` }] }));
    this.entries = [...this.entries.map(({ time, rows }) => ({ time, rows })), ...frames];
    this.entries.sort((one, other) => one.time - other.time);
    this.draw();
  }

  /** @type {(frame: number) => void} */
  markFrame(frame) {
    const index = this.entries.findIndex(({ rows }) => rows[0].frame === frame);
    if (index < this.first || index >= this.first + WINDOW) this.turnTo(index - WINDOW / 2);
    const element = /** @type {HTMLElement} */ (this.entries[index].element);
    this.list.querySelector("[aria-current]")?.removeAttribute("aria-current");
    element.setAttribute("aria-current", "true");
    const top = element.offsetTop - this.box.scrollTop;
    if (top < 0 || top > this.box.clientHeight - element.offsetHeight)
      this.box.scrollTop = element.offsetTop - this.box.clientHeight / 2;
  }

  /** @type {(first: number) => void} */
  turnTo(first) {
    this.first = Math.max(0, Math.min(first, this.entries.length - WINDOW));
    this.draw();
    this.box.scrollTop = (this.box.scrollHeight - this.box.clientHeight) / 2;
  }

  /**
   * Choosing an event shows the frame that stood at its time.
   * @type {(row: Row) => HTMLElement}
   */
  makeRow({ time, text, tone = "", frame }) {
    const choose = () => this.onChoose?.(frame ?? Math.max(0, this.frameTimes.filter((at) => at <= time).length - 1));
    const body = frame === undefined ? make("span", {}, text) : make("button", { className: "plain" }, text);
    return make("li", { className: tone, onclick: choose }, make("time", {}, clock(time)), body);
  }

  /** @type {(rows: Row[]) => HTMLElement} */
  makeFold(rows) {
    const inner = make("ol");
    const ontoggle = () => {
      const rest = rows.length - MAX_FOLDED_SHOWN;
      const note = rest > 0 && make("li", {}, `“paddock logs --events” has the other ${rest}.`);
      fill(inner, ...rows.slice(0, MAX_FOLDED_SHOWN).map((row) => this.makeRow(row)), note);
    };
    return make("li", { className: "fold" }, make("details", { ontoggle }, make("summary"), inner));
  }

  /** Keeps the elements that are there, and with them the focus and the open folds. */
  draw() {
    const entries = this.entries.slice(this.first, this.first + WINDOW);
    const elements = entries.map((entry) => {
      entry.element ??= entry.rows[0].noise ? this.makeFold(entry.rows) : this.makeRow(entry.rows[0]);
      const summary = entry.element.querySelector("summary");
      if (summary) setText(summary, count(entry.rows.length, "routine event"));
      return entry.element;
    });
    arrange(this.list, elements);
    const after = this.entries.length - this.first - entries.length;
    Object.assign(this.earlier, { hidden: !this.first, textContent: `Earlier (${this.first})` });
    Object.assign(this.later, { hidden: !after, textContent: `Later (${after})` });
  }
}
